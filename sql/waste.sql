/*
description: Steps, estimated FLOPs and hours spent after convergence or failure; the total first.
if_empty: No run is chosen.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
with chosen as (
    select waste.*, cohorts.is_counted, run_labels.is_excluded
    from waste
    inner join staging.run_cohorts as cohorts using (run_id)
    inner join staging.run_labels using (run_id)
    where cohorts.scope = 'all'
),

total as (
    select
        -- Hours are known only for runs with a summary or a clock, so say how many they cover.
        format('(total: {} runs, {} timed)', count(*), count(est_wasted_hours)) as run_name,
        try_cast(sum(wasted_steps) as bigint) as wasted_steps,
        sum(wasted_steps)
        / nullif(sum(global_step - shared_steps) filter (wasted_steps is not null), 0)
            as wasted_share,
        sum(est_wasted_flos order by run_id) as est_wasted_flos,
        sum(est_wasted_hours order by run_id) as est_wasted_hours,
        sum(est_eval_hours order by run_id)
        / sum(est_hours order by run_id) filter (est_eval_hours is not null) as eval_time_share,
        if(count(distinct hours_basis) > 1, 'mixed', max(hours_basis)) as hours_basis,
        true as is_total
    from chosen
    where is_counted
    having count(*) > 0
),

listed as (
    select * from total
    union all by name
    select * from chosen
)

select
    run_name,
    cause || if(is_excluded, ' (excluded)', if(duplicate_of is null, '', ' (duplicate)')) as cause,
    wasted_steps,
    wasted_share,
    est_wasted_flos,
    est_wasted_hours,
    eval_time_share,
    hours_basis
from listed
order by
    is_total nulls last, est_wasted_hours desc nulls last, wasted_steps desc nulls last, run_name
