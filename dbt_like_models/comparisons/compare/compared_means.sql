/*
description: >-
  The mean and spread of each side of compare. One row per metric that both sides have, and point of
  comparison.
materialized: view
unique_key: [metric, moment]
columns:
  metric: The log_key.
  moment: shared step, best or final. A metric measured only after training has only a final.
  step: The shared step; for best and final, that of the new run if there is only one.
  new: The new run's value; for several runs, the mean of those that are finite.
  new_runs: Number of new runs with a finite value.
  new_std: Their sample standard deviation.
  base: The base's value; for several runs, the mean of those that are finite.
  base_runs: Number of base runs with a finite value.
  base_std: Their sample standard deviation.
  base_min: Their lowest value.
  base_max: Their highest value.
  sound_base: The base's value without its runs that failed from their start.
  is_interpolated: Some run has no eval at the shared step.
  is_after_training: Some run measured the metric only after training.
  objectives_differ: The metric is a loss, and the runs optimised different objectives.
  mismatch: Why the values do not compare, such as mixed scales.
*/
with entries as (
    select
        leaderboard.*,
        compared_runs.is_new,
        compared_runs.side_size,
        scored.final_step,
        failures.step is distinct from 0 or side_size = 1 as sets_the_bar
    from leaderboard
    inner join staging.compared_runs using (run_id)
    left join staging.scored_series as scored using (run_id, log_key)
    left join staging.failures using (run_id)
),

readings as (
    select run_id, log_key, 'shared step' as moment, step, value, is_interpolated
    from staging.shared_steps
    where value is not null
    union all
    -- A dead seed counts towards a mean as it does in a group, or the mean would flatter its side.
    select
        run_id, log_key, 'best', best_step,
        case when side_size > 1 then outcome else best_value end, false
    from entries
    qualify bool_or(source != 'after_training') over (partition by log_key)
    union all
    select run_id, log_key, 'final', final_step, final_value, false
    from entries
)

select
    log_key as metric,
    moment,
    max(step) filter (is_new and (side_size = 1 or moment = 'shared step')) as step,
    coalesce(
        avg(value order by value) filter (is_new and isfinite(value)), max(value) filter (is_new)
    ) as new,
    count(*) filter (is_new and isfinite(value)) as new_runs,
    stddev_samp(value order by value) filter (is_new and abs(value) < 1e150) as new_std,
    coalesce(
        avg(value order by value) filter (not is_new and isfinite(value)),
        max(value) filter (not is_new)
    ) as base,
    count(*) filter (not is_new and isfinite(value)) as base_runs,
    stddev_samp(value order by value) filter (not is_new and abs(value) < 1e150) as base_std,
    min(value) filter (not is_new and isfinite(value)) as base_min,
    max(value) filter (not is_new and isfinite(value)) as base_max,
    avg(value order by value) filter (not is_new and isfinite(value) and sets_the_bar)
        as sound_base,
    bool_or(higher_is_better) as higher_is_better,
    bool_or(is_interpolated) as is_interpolated,
    bool_or(source = 'after_training') as is_after_training,
    coalesce(min(loss_objective) != max(loss_objective), false) as objectives_differ,
    case
        when min(scale) != max(scale) then 'mixed scales'
        when min(higher_is_better) != max(higher_is_better) then 'mixed directions'
    end as mismatch
from readings
inner join entries using (run_id, log_key)
group by log_key, moment
having bool_or(is_new) and bool_or(not is_new)
