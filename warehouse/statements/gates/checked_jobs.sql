-- The jobs that died before they saved, and may have been meant for a checked run.
with concerned as (
    select path from staging.stray_job_runs
    semi join checked_runs using (run_id)
    where is_open
)

select * from staging.stray_jobs
semi join concerned using (path)
