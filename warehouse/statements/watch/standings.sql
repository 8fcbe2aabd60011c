-- How each run stands at the time $now.
with crashes as (
    select
        run_id,
        list(last_step order by launch) as steps,
        arg_max({
            'folder': parse_dirpath(path),
            'job_number': job_number,
            'died_at': epoch(modified_at),
            'end_reason': end_reason
        }, launch) as last_death
    from launches left join staging.console_jobs using (path)
    where end_reason is not null
    group by run_id
)

select
    run_id,
    summary.run_name,
    runs.run_dir,
    summary.status,
    summary.verdict,
    summary.main_finding,
    summary.global_step as step,
    summary.max_steps,
    summary.primary_metric,
    summary.final_value,
    summary.is_excluded,
    epoch(activity.last_heard_at) as heard_at,
    case when heard_at > $now then 0 else $now - heard_at end as silent_seconds,
    activity.marks_its_end,
    present.run_id is not null as is_present,
    summary.status = 'unfinished' and is_present
    and coalesce(silent_seconds > activity.stall_seconds, false) as is_stalled,
    coalesce(crashes.steps, []) as crash_steps,
    crashes.last_death
from run_summary as summary
inner join runs using (run_id)
inner join staging.run_activity as activity using (run_id)
left join staging.present_runs as present using (run_id)
left join crashes using (run_id)
order by summary.run_name
