/*
description: >-
  When each series stopped getting better. One row per run and log_key with a direction: evals,
  and the smoothed train series.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  improving_pace:
    default: 0.25
    description: A series that still gains at this share of its mean pace is improving.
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
*/
with endings as (
    select
        run_id,
        log_key,
        shapes.best_step,
        shapes.last_step,
        trends.arrival_step,
        trends.step_to_90pct,
        shapes.progress / nullif(shapes.points - 1, 0) as mean_pace,
        $improving_pace * mean_pace as least_pace,
        trends.arrival_step = shapes.last_step as arrived_only_now,
        -- The way down from a spike has a pace too, but sets no new best.
        trends.later_progress >= least_pace * shapes.points / 4 as set_new_bests,
        trends.tail_clarity >= $trend_clarity as tail_is_clear,
        -- A noisy tail is too short to prove a trend, which the later half may then do.
        trends.half_clarity >= $trend_clarity and trends.half_pace >= least_pace as half_is_clear,
        shapes.setback <= if(shapes.source = 'train', 2 * shapes.noise, 0) as ends_at_best,
        trends.tail_pace >= least_pace and (tail_is_clear or half_is_clear) and ends_at_best
            as climbs_to_its_end,
        -- At twice that pace, a last point that is not quite the best is only noise.
        trends.tail_pace >= 2 * least_pace and tail_is_clear as climbs_fast,
        set_new_bests and (climbs_to_its_end or climbs_fast) as has_trend_to_its_end,
        shapes.points >= 5
        and shapes.gaining_share = 1
        and shapes.progress > $flat_margin / 8 * abs(shapes.best_cost) as always_gained
    from staging.series_shapes as shapes
    inner join staging.series_trends as trends using (run_id, log_key)
),

judged as (
    select
        series.*,
        case
            when run_health.verdict = 'failed' then 'failed'
            when series.points < 3 then 'too_short'
            when not isfinite(series.final_value) then 'regressed'
            when setbacks.run_id is not null or overfitting.is_overfit then 'regressed'
            when endings.always_gained and endings.has_trend_to_its_end then 'improving'
            when not gains.has_improved then 'flat'
            when endings.arrived_only_now or endings.has_trend_to_its_end then 'improving'
            else 'plateaued'
        end as state,
        case
            when state = 'improving' then endings.last_step
            when state in ('regressed', 'plateaued') then endings.arrival_step
        end as converged_step,
        -- A flat series went no way at all, and a failed one may have had its best after failing.
        if(state != 'flat' and endings.best_step = series.best_step, endings.step_to_90pct, null)
            as step_to_90pct
    from staging.scored_series as series
    inner join run_health using (run_id)
    left join endings using (run_id, log_key)
    left join staging.series_gains as gains using (run_id, log_key)
    left join staging.series_setbacks as setbacks using (run_id, log_key)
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
    end as steps_after_convergence
from judged
inner join staging.run_facts as facts using (run_id)
