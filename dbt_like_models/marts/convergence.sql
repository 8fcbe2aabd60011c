/*
description: >-
  When each series stopped getting better. One row per run and log_key with a direction: evals,
  and the smoothed train loss or reward.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  convergence_margin:
    default: 0.01
    description: A series has converged once it is within this share of its best value.
  regression_margin:
    default: 0.05
    description: A series has regressed when it ends worse than its best by over this share.
  margin_floor:
    default: 0.001
    description: Neither margin is less than this share of the way from first value to best.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  higher_is_better: {description: Which way is better., tests: [not_null]}
  state:
    description: failed, too_short, regressed, improving or plateaued; the first that applies.
    tests: [not_null, {accepted_values: [failed, too_short, regressed, improving, plateaued]}]
  converged_step: First step within the margin of the best; NULL for failed and too_short.
  step_to_90pct: First step that made 90% of the way from the first value to the best.
  steps_after_convergence: Steps from converged_step to the end of the run.
asserts: [steps_after_convergence >= 0]
*/
with margins as (
    select
        *,
        abs(first_value - best_value) as progress,
        -- The best of many noisy means lies about two standard deviations beyond their level.
        greatest($convergence_margin * abs(best_value), $margin_floor * progress, 2 * noise)
            as converged_within,
        greatest($regression_margin * abs(best_value), $margin_floor * progress, 5 * noise)
            as regressed_beyond,
        greatest(progress / 10, 2 * noise) as mostly_within
    from staging.scored_series
    where higher_is_better is not null
),

arrivals as (
    select
        run_id,
        log_key,
        -- The allowance lets a value that is exactly on a margin count, whatever its rounding.
        arg_min(step, log_index) filter (abs(value - best_value) <= converged_within * (1 + 1e-9))
            as converged_step,
        arg_min(step, log_index) filter (abs(value - best_value) <= mostly_within * (1 + 1e-9))
            as step_to_90pct
    from milestones
    inner join margins using (run_id, log_key)
    group by run_id, log_key
),

judged as (
    select
        *,
        case
            when run_health.verdict = 'failed' then 'failed'
            when points < 3 then 'too_short'
            when not isfinite(final_value) then 'regressed'
            when abs(final_value - best_value) > regressed_beyond * (1 + 1e-9) then 'regressed'
            when converged_step = final_step then 'improving'
            else 'plateaued'
        end as state,
        if(state in ('failed', 'too_short'), null, converged_step) as settled_step
    from margins
    left join arrivals using (run_id, log_key)
    inner join run_health using (run_id)
)

select
    run_id,
    facts.run_name,
    log_key,
    source,
    is_primary,
    higher_is_better,
    state,
    points,
    first_value,
    best_value,
    best_step,
    final_value,
    final_step,
    settled_step as converged_step,
    step_to_90pct,
    case
        when settled_step <= facts.global_step then facts.global_step - settled_step
    end as steps_after_convergence
from judged
inner join staging.run_facts as facts using (run_id)
