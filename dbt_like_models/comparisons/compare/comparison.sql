/*
description: >-
  The run in the session's variable new against the mean of those in base. One row per metric that
  both sides have, and point of comparison.
materialized: view
unique_key: [metric, moment]
columns:
  metric: The log_key.
  moment: shared step, best or final. A metric measured only after training has only a final.
  step: The shared step; for best and final, the new run's.
  new: The new run's value.
  base: The base's value; for several runs, the mean of those that are finite.
  change: new minus base.
  change_pct: The change as a percentage of the size of base; NULL when that is 0.
  better: new, base or tie; NULL where a value is missing or not finite.
  base_runs: Number of base runs with a finite value.
  base_std: Their sample standard deviation.
  base_min: Their lowest value.
  base_max: Their highest value.
  mismatch: Why the values do not compare, such as mixed scales.
  note: Cautions, with semicolons between.
*/
with entries as (
    select
        leaderboard.*,
        run_id = getvariable('new')::varchar as is_new,
        scored.final_step
    from leaderboard
    left join staging.scored_series as scored using (run_id, log_key)
    where is_new or list_contains(getvariable('base')::varchar[], run_id)
),

readings as (
    select run_id, log_key, 'shared step' as moment, step, value, is_interpolated
    from staging.shared_steps
    where value is not null
    union all
    select run_id, log_key, 'best', best_step, best_value, false
    from entries
    qualify bool_or(source != 'after_training') over (partition by log_key)
    union all
    select run_id, log_key, 'final', final_step, final_value, false
    from entries
),

sides as (
    select
        log_key as metric,
        moment,
        max(step) filter (is_new) as step,
        max(value) filter (is_new) as new_value,
        coalesce(
            avg(value order by run_id) filter (not is_new and isfinite(value)),
            max(value) filter (not is_new)
        ) as base_value,
        count(*) filter (not is_new and isfinite(value)) as base_runs,
        stddev_samp(value order by run_id) filter (not is_new and abs(value) < 1e150) as base_std,
        min(value) filter (not is_new and isfinite(value)) as base_min,
        max(value) filter (not is_new and isfinite(value)) as base_max,
        bool_or(higher_is_better) as higher_is_better,
        bool_or(is_interpolated) as is_interpolated,
        bool_or(source = 'after_training') as is_after_training,
        min(loss_objective) != max(loss_objective) as objectives_differ,
        case
            when min(scale) != max(scale) then 'mixed scales'
            when min(higher_is_better) != max(higher_is_better) then 'mixed directions'
        end as mismatch
    from readings
    inner join entries using (run_id, log_key)
    group by log_key, moment
    having bool_or(is_new) and bool_or(not is_new)
)

select
    metric,
    moment,
    step,
    new_value as new,
    base_value as base,
    case when isfinite(new_value - base_value) then new_value - base_value end as change,
    100 * change / nullif(abs(base_value), 0) as change_pct,
    case
        when change is null or mismatch is not null then null
        when change = 0 then 'tie'
        when (change > 0) = higher_is_better then 'new'
        else 'base'
    end as better,
    base_runs,
    base_std,
    base_min,
    base_max,
    mismatch,
    nullif(concat_ws(
        '; ',
        mismatch,
        case when objectives_differ then 'mixed objectives' end,
        case when is_interpolated then 'interpolated' end,
        case when is_after_training then 'measured after training' end,
        case
            when base_runs > 1 and new_value between base_min and base_max
                then 'within the base''s spread'
        end
    ), '') as note
from sides
