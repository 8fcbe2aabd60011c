/*
description: >-
  Files that could not be read, and may hold something newer than all that is stored of a run. One
  row per run and such file, folder or archive.
materialized: view
unique_key: [run_id, path]
vars:
  copy_margin_seconds:
    default: 60.0
    description: Files whose times are closer than this may have been copied together, in any order.
columns:
  path: The file, folder or archive.
  evidence: A sentence that names it, and says what is wrong.
*/
with faults as (
    select
        path,
        detail,
        path in (select log_files.path from log_files) as is_log,
        false as is_partly_read
    from rejects
    where reason != 'unsupported'
    union all
    select distinct path, detail, true, status != 'empty'
    from log_files
    where
        is_present
        and kind != 'console'
        and (
            (status = 'empty' and detail is not null)
            or ends_with(detail, 'and all after the last of them.')
        )
),

own_files as (
    select run_id, path from state_files
    union
    select run_id, path from log_files
    where run_id is not null
),

-- Files with names of their own, such as a.json and b.json or two jobs' output, are separate runs.
in_run_folders as (
    select
        runs.run_id,
        faults.path,
        substring(faults.path, length(runs.run_dir) + 1) as inner_path
    from faults
    inner join staging.faulty_files using (path)
    inner join runs using (run_dir)
    where
        runs.source != 'console'
        and (faults.is_log or regexp_matches(inner_path, 'trainer_state|checkpoint'))
),

candidates as (
    select run_id, path from in_run_folders
    union
    select run_id, path from own_files
    semi join faults using (path)
),

-- In a folder that was reused, only the latest run can be behind.
measured as (
    select
        run_id,
        path,
        faults.detail,
        faults.is_log,
        faults.is_partly_read,
        facts.status != 'unfinished' as has_ended,
        epoch(faulty_files.modified_at) - epoch(
            case when faults.is_log then activity.last_heard_at else runs.last_modified_at end
        ) as seconds_after_the_run,
        runs.source = 'state' and coalesce(
            try_cast(regexp_extract(path, 'checkpoint-(\d+)(/[^/]*)?$', 1) as bigint)
            <= runs.global_step,
            false
        ) as is_of_an_earlier_step,
        coalesce(
            seconds_after_the_run > $copy_margin_seconds
            or (seconds_after_the_run > 0 and faulty_files.modified_at > runs.first_ingested_at),
            own_files.run_id is not null
        ) as was_written_later
    from candidates
    inner join faults using (path)
    inner join runs using (run_id)
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_activity as activity using (run_id)
    left join staging.faulty_files using (path)
    left join own_files using (run_id, path)
    qualify rank() over (
        partition by path order by runs.first_ingested_at desc, runs.last_modified_at desc
    ) = 1
),

unread as (
    select run_id, path, detail
    from measured
    where
        case
            when is_log and has_ended
                then not is_partly_read and coalesce(seconds_after_the_run >= 0, true)
            -- Only a new training in the folder writes an early checkpoint after a late one.
            when is_of_an_earlier_step and not is_log then was_written_later
            else coalesce(seconds_after_the_run > -$copy_margin_seconds, true)
        end
    union
    select runs.run_id, faults.path, faults.detail
    from faults
    inner join runs
        on
            starts_with(runs.run_dir || '/', faults.path || '/')
            or starts_with(runs.run_dir, faults.path || '::')
)

select
    run_id,
    path,
    format('{} could not be read, and may be newer than what is stored. {}', path, min(detail))
        as evidence
from unread
group by run_id, path
