/*
description: >-
  The runs that a stray job could have been meant to continue or replace, and whether one was
  trained after it, which makes up for it. One row per such log and run.
materialized: view
unique_key: [path, run_id]
columns:
  path: The log of the stray job.
  is_successor: The run was trained after the job died.
  is_open: None of the job's runs was.
*/
with concerned as (
    select
        path,
        stray.modified_at as died_at,
        console_jobs.job_number,
        targets.run_id,
        targets.is_in_run_folder
    from staging.stray_job_targets as targets
    inner join staging.stray_jobs as stray using (path)
    left join staging.console_jobs using (path)
),

-- A run with no log counts as one job, which began before its first state was written.
jobs_that_trained as (
    select
        run_id,
        console_jobs.job_number,
        coalesce(
            launches.started_at,
            launches.modified_at
            - to_microseconds(coalesce(try_cast(launches.seconds * 1e6 as bigint), 0))
        ) as began_at,
        launches.modified_at as last_wrote_at
    from launches
    left join staging.console_jobs using (path)
    union all
    select
        run_id,
        null,
        least(
            min(state_files.modified_at),
            max(runs.last_modified_at - to_microseconds(try_cast(train_runtime * 1e6 as bigint)))
        ),
        max(state_files.modified_at)
    from state_files
    inner join runs using (run_id)
    anti join launches using (run_id)
    group by run_id
),

-- The tasks of one array begin in any order, so where both jobs have a number, it decides.
compared as (
    select
        concerned.path,
        run_id,
        -- A job that had ended well before the death makes up for nothing, whatever its number.
        bool_or(jobs.job_number > concerned.job_number) filter (
            coalesce(epoch(concerned.died_at - jobs.last_wrote_at) < $copy_margin_seconds, true)
        ) as has_later_number,
        bool_or(jobs.began_at > concerned.died_at) as began_later,
        bool_or(concerned.is_in_run_folder and activity.last_heard_at > concerned.died_at)
            as went_on
    from concerned
    inner join jobs_that_trained as jobs using (run_id)
    inner join staging.run_activity as activity using (run_id)
    group by concerned.path, run_id
)

select
    path,
    run_id,
    concerned.is_in_run_folder,
    coalesce(went_on or coalesce(has_later_number, began_later), false) as is_successor,
    not bool_or(is_successor) over (partition by path) as is_open
from concerned
left join compared using (path, run_id)
