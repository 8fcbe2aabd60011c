-- What show tells of each of these runs as a whole.
select
    run_summary.*,
    waste.wasted_share,
    original.run_name as duplicate_name,
    activity.last_heard_at,
    parent.run_name as parent_name
from run_summary
inner join staging.run_activity as activity using (run_id)
left join waste using (run_id)
left join runs as original on run_summary.duplicate_of = original.run_id
left join runs as parent on run_summary.parent_run_id = parent.run_id
where run_summary.run_id in $run_ids
