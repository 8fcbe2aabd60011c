/*
description: >-
  When each series stopped getting better. One row per run and log_key with a direction: evals,
  and the smoothed train series.
schema: main
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  higher_is_better: {description: Which way is better., tests: [not_null]}
  state:
    description: failed, too_short, regressed, flat, improving or plateaued; the first that applies.
    tests:
      - not_null
      - accepted_values: [failed, too_short, regressed, flat, improving, plateaued]
  converged_step: >-
    First step within the margin of the best; the last step while improving. NULL for failed,
    too_short and flat.
  step_to_90pct: First step that made 90% of the way from the first value to the best.
  steps_after_convergence: Steps from converged_step to the end of the run.
asserts: [steps_after_convergence >= 0]
topic: results
traps:
  - >-
    is_primary gives at most one row a run. While the state is improving, converged_step is only the
    last step. Values whose source is train are smoothed.
*/
with judged as (
    select
        series.*,
        case
            when failures.run_id is not null then 'failed'
            when series.points < $lasting_points then 'too_short'
            when not isfinite(series.final_value) then 'regressed'
            when changes.has_regressed or overfitting.is_overfit then 'regressed'
            when changes.is_improving then 'improving'
            when changes.has_improved then 'plateaued'
            else 'flat'
        end as state,
        case
            when state = 'improving' then changes.last_step
            when state in ('regressed', 'plateaued') then changes.converged_step
        end as converged_step,
        -- A flat series went no way at all, and a failed one may have had its best after failing.
        if(state != 'flat' and changes.best_step = series.best_step, changes.step_to_90pct, null)
            as step_to_90pct
    from staging.scored_series as series
    left join staging.failures using (run_id)
    left join staging.series_changes as changes using (run_id, log_key)
    left join overfitting using (run_id, log_key)
    where series.higher_is_better is not null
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
    converged_step,
    step_to_90pct,
    case
        when converged_step <= facts.global_step then facts.global_step - converged_step
    end as steps_after_convergence,
    run_labels.project
from judged
inner join staging.run_facts as facts using (run_id)
inner join staging.run_labels using (run_id)
