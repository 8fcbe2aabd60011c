/*
description: >-
  Where a series is likely to end, with an 80% interval. One row per unfinished run of known length
  and log_key that is its train series or its primary metric.
schema: main
materialized: view
per_run: true
unique_key: [run_id, log_key]
vars:
  best_case_margin:
    default: 2.5
    description: >-
      A run's best case is better than both its best so far and its forecast, by this many times the
      sum of the interval's better side, the noise, and a little for the steps to come.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  source: train for a key of the train log, else eval.
  est_value: >-
    The value at the planned last step; for a train series, its mean over the last tenth of the
    steps. NULL where unknown_because gives a reason.
  est_low: The lower end of the 80% interval.
  est_high: The upper end of the 80% interval.
  best_value: The best value so far; smoothed, for a train series.
  est_best_case: A value that the run is very unlikely to beat at any step.
  start_step: Step of the last point, from which the forecast goes on.
  start_value: The level of the series at start_step, with its noise taken out.
  steps_left: Steps from global_step to max_steps.
asserts: [est_low <= est_value, est_value <= est_high, steps_left > 0]
topic: results
traps:
  - >-
    These are estimates, so rank by leaderboard. est_value is of the end, and a run may have its
    best before that.
  - >-
    A run has up to two rows, and is_primary gives one. Crashed runs, copies and excluded runs have
    rows too; run_outlooks leaves out the last two.
*/
with weighed as (
    select
        trends.*,
        gain_base + gain_by_rate * rate_left + gain_by_epoch * has_epoch_ahead
        + gain_by_depth * depth as gain_share,
        level - greatest(gain_share, 0) * gain + rise_share * rise as end_level,
        error_by_swing * swing * sqrt(distance) + error_by_noise * level_noise
        + error_by_distance * pow(distance, 1.5) / sqrt(points) as usual_error,
        errors_better * usual_error as better_by,
        errors_worse * usual_error as worse_by,
        -- A series that lies still has a narrow interval, but may yet move, or have a lucky point.
        $best_case_margin * (better_by + level_noise + 0.05 * sqrt(distance)) as benefit_of_doubt
    from staging.forecast_trends as trends
    left join staging.forecast_coefficients using (family)
),

-- Five places on the axis are turned back into values at once, and then take their names.
converted as (
    select
        *,
        list_transform(
            [
                level,
                end_level,
                end_level - better_by,
                end_level + worse_by,
                least(best_level, end_level) - benefit_of_doubt
            ],
            lambda place: case
                when unknown_because is not null then null
                else least(ceiling, axis_unit * case
                    when axis = 'log' then greatest(exp(least(place, 100)) - padding, 0)
                    when axis = 'logit'
                        then greatest((1 + 2 * padding) / (1 + exp(least(place, 100))) - padding, 0)
                    when higher_is_better then -place
                    else place
                end)
            end
        ) as estimates
    from weighed
)

select
    run_id,
    run_name,
    log_key,
    source,
    is_primary,
    higher_is_better,
    estimates[2] as est_value,
    least(estimates[3], estimates[4]) as est_low,
    greatest(estimates[3], estimates[4]) as est_high,
    unknown_because,
    best_value,
    -- An eval at step 0 is no part of the trend, but may be the best.
    case
        when unknown_because is not null then null
        when higher_is_better then greatest(estimates[5], best_value)
        else least(estimates[5], best_value)
    end as est_best_case,
    start_step,
    estimates[1] as start_value,
    target_step,
    global_step,
    max_steps,
    max_steps - global_step as steps_left,
    est_hours_left,
    project
from converted
