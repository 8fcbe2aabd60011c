-- The jobs that died before their first entry, and whether a later job has made up for each.
select
    path,
    log_name,
    run_dir,
    epoch(modified_at) as died_at,
    evidence,
    exists (select 1 from runs)
    and path not in (
        select jobs.path from staging.stray_job_runs as jobs
        where jobs.is_open)
        as is_superseded
from staging.failed_launches
order by path
