/*
description: >-
  Jobs that died with no entry in their log, and so belong to no run. One row per console log that
  is still there and ends that way.
materialized: view
unique_key: [path]
columns:
  path: The log.
  log_name: The name of that file.
  end_reason: How the job died, as in launches.
  evidence: A sentence that says so.
*/
with endings as (
    select distinct
        path,
        regexp_extract(detail, 'ended [a-z ]+: (.*)', 1) as end_reason,
        nullif(regexp_extract(detail, '^It trained to step (\d+)', 1), '') as reached_step
    from log_files
    where
        is_present
        and regexp_matches(
            detail,
            '^(It|Its last launch) ended before its first entry: |^It trained to step \d+, but '
        )
)

select
    path,
    regexp_extract(path, '[^/]*$') as log_name,
    faulty_files.run_dir,
    faulty_files.modified_at,
    endings.end_reason,
    concat(
        ending_words.words,
        coalesce(
            ' after step ' || endings.reached_step || ', but its log has no entry. '
            || 'Python buffers them unless PYTHONUNBUFFERED is set.',
            ' before its first entry.'
        ),
        nullif(regexp_extract(endings.end_reason, '^\w+:( .*)', 1), ''),
        ' See ',
        path
    ) as evidence
from endings
left join staging.faulty_files using (path)
left join staging.ending_words on split_part(endings.end_reason, ':', 1) = ending_words.end_reason
