/*
description: >-
  The runs that a stray job could have been meant to continue or replace. They are the runs near its
  log or, if the job's name points to some of them, only those. One row per such log and run.
materialized: view
unique_key: [path, run_id]
columns:
  path: The log.
  is_in_run_folder: The log lies in the run's own folder, so it surely concerns the run.
*/
with folders_above as (
    select
        log_dir,
        left(log_dir || '/', unnest(range(length(log_dir) + 2))) as prefix
    from (select distinct log_dir from staging.stray_jobs) as log_dirs
),

-- For /exp/slurm/7.out, these are the runs under /exp/slurm/ or, if it has none, under /exp/.
nearest_runs as (
    select folders_above.log_dir, runs.run_id
    from folders_above
    inner join runs on starts_with(runs.run_dir || '/', folders_above.prefix)
    where folders_above.prefix = '' or ends_with(folders_above.prefix, '/')
    window around_log as (partition by folders_above.log_dir)
    -- A run that is only console output lies with the logs, so it does not end the search.
    qualify length(prefix) >= coalesce(
        max(length(prefix)) filter (runs.source != 'console') over around_log,
        max(length(prefix)) over around_log
    )
),

neighbours as (
    select log_dir, run_id from nearest_runs
    union
    select regexp_replace(path, '/[^/]*$', ''), run_id from launches
    where source = 'console'
),

names_of_their_jobs as (
    select distinct run_id, job_words
    from launches
    inner join staging.job_names using (path)
),

candidates as (
    select
        stray.path,
        runs.run_id,
        runs.source != 'console' as has_folder,
        has_folder and starts_with(stray.path, runs.run_dir || '/') as is_in_run_folder,
        earlier.run_id is not null as had_a_job_of_that_name,
        len(list_intersect(
            string_split(job_names.telling_words, ' '),
            regexp_extract_all(lower(runs.run_name), '[\pL\d]+')
        )) as shared_words
    from staging.stray_jobs as stray
    inner join neighbours using (log_dir)
    inner join runs on neighbours.run_id = runs.run_id
    left join staging.job_names on stray.path = job_names.path
    left join names_of_their_jobs as earlier
        on runs.run_id = earlier.run_id and job_names.job_words = earlier.job_words
    where runs.run_id is distinct from stray.run_id
),

-- bert-large-1010.out points to bert-large rather than to bert-base, and to any run that an earlier
-- bert-large-1001.out trained.
named as (
    select
        *,
        had_a_job_of_that_name or coalesce(
            shared_words > 0
            and shared_words >= max(shared_words) filter (has_folder) over (partition by path),
            false
        ) as is_named
    from candidates
)

select path, run_id, is_in_run_folder
from named
-- A run that is only console output is named after its log, so it rules out no other run.
qualify
    is_named or is_in_run_folder or not bool_or(is_named and has_folder) over (partition by path)
