/*
description: >-
  The runs that a failed launch could have been meant to continue or replace, until a later job has
  trained one of them. One row per such log and run.
materialized: view
unique_key: [path, run_id]
columns:
  is_in_run_folder: The log lies in the run's own folder, so it surely concerns the run.
*/
with folders_above as (
    select
        run_dir as log_dir,
        left(run_dir || '/', unnest(range(length(run_dir) + 2))) as prefix
    from (select distinct run_dir from staging.failed_launches) as log_dirs
),

-- For /exp/slurm/7.out, these are the runs under /exp/slurm/ or, if it has none, under /exp/.
nearest_runs as (
    select folders_above.log_dir, runs.run_id
    from folders_above
    inner join runs on starts_with(runs.run_dir || '/', folders_above.prefix)
    where folders_above.prefix = '' or ends_with(folders_above.prefix, '/')
    qualify rank() over (partition by folders_above.log_dir order by length(prefix) desc) = 1
),

neighbours as (
    select log_dir, run_id from nearest_runs
    union
    select regexp_replace(path, '/[^/]*$', ''), run_id from launches
    where source = 'console'
),

concerned as (
    select
        failed.path,
        failed.modified_at as died_at,
        job_numbers.job_number,
        neighbours.run_id,
        runs.source != 'console'
        and starts_with(failed.path, runs.run_dir || '/') as is_in_run_folder
    from staging.failed_launches as failed
    inner join neighbours on failed.run_dir = neighbours.log_dir
    inner join runs using (run_id)
    left join staging.job_numbers using (path)
),

-- A run with no log counts as one job, which began before its first state was written.
jobs_that_trained as (
    select
        run_id,
        job_numbers.job_number,
        coalesce(
            launches.started_at,
            launches.modified_at
            - to_microseconds(coalesce(try_cast(launches.seconds * 1e6 as bigint), 0))
        ) as began_at,
        launches.modified_at as last_wrote_at
    from launches
    left join staging.job_numbers using (path)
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
),

superseded as (
    select path from compared
    where went_on or coalesce(has_later_number, began_later)
)

select path, run_id, is_in_run_folder
from concerned
anti join superseded using (path)
