/*
description: Every run, with how it ended, its health and its best result.
if_empty: No run is chosen.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
with silences as (
    select
        run_id,
        greatest(epoch(now()) - epoch(last_heard_at), 0)::bigint as seconds
    from staging.run_activity
    where last_heard_at is not null
)

select
    run_name,
    status,
    verdict,
    global_step,
    primary_metric,
    best_value,
    final_value,
    case
        when status != 'unfinished' then null
        when seconds >= 2 * 86400 then seconds // 86400 || ' days ago'
        when seconds >= 2 * 3600 then seconds // 3600 || ' h ago'
        when seconds >= 2 * 60 then seconds // 60 || ' min ago'
        when seconds >= 0 then 'just now'
    end as last_heard,
    after_training_metric,
    after_training_value,
    project
from run_summary
semi join staging.chosen_runs using (run_id)
left join silences using (run_id)
order by run_name
