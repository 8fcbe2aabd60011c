/*
description: Steps that early stopping would have saved against quality lost; totals first.
if_empty: No chosen run is judged by an eval, so there is nothing to replay.
params:
  patience:
    type: integer
    default: null
    help: Only this patience, from 1 to 10.
    one_of: select unnest(range(1, 11))
  run: {type: run, default: null, help: 'Only this run, and no totals.'}
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
with replays as (
    select
        early_stopping.* replace (est_hours_saved * coalesce(own_share, 1) as est_hours_saved),
        chosen.is_counted
    from early_stopping
    inner join staging.run_cohorts as chosen using (run_id)
    left join staging.own_hours using (run_id)
    where
        chosen.scope = 'all'
        and run_id = coalesce($run, run_id)
        and patience = coalesce($patience, patience)
),

-- Metrics differ between runs, so only their relative loss can be averaged.
totals as (
    select
        format('(total: {} runs, {} worse)', count(*), count(*) filter (quality_lost > 0))
            as run_name,
        patience,
        try_cast(sum(steps_saved) as bigint) as steps_saved,
        sum(global_step) as global_step,
        sum(est_hours_saved order by run_id) as est_hours_saved,
        avg(quality_lost_pct order by run_id) as quality_lost_pct,
        if(count(distinct hours_basis) > 1, 'mixed', max(hours_basis)) as hours_basis,
        true as is_total
    from replays
    where is_counted and $run is null
    group by patience
),

listed as (
    select * from totals
    union all by name
    select * from replays
)

select
    run_name,
    patience,
    stop_step,
    steps_saved,
    steps_saved / nullif(global_step, 0) as saved_share,
    est_hours_saved,
    quality_lost,
    quality_lost_pct,
    hours_basis
from listed
order by is_total nulls last, if(is_total, '', run_name), patience
