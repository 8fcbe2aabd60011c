/*
description: >-
  The runs that the session's variables pattern, label and run_ids choose; all of them where none is
  set. A canned query sets these from its parameters. One row per chosen run.
materialized: view
unique_key: [run_id]
*/
with wanted_labels as (
    select distinct unnest(getvariable('label')::varchar[]) as wanted
),

all_labels as (
    select run_id, name, value_text, value_number from labels
    where name != 'project'
    union all
    select run_id, 'project', project, null from staging.run_labels
),

-- A bare name asks for any value, and 8 is the same number as 8.0.
fully_labelled as (
    select run_id
    from all_labels
    inner join wanted_labels on all_labels.name = split_part(wanted, '=', 1)
    where
        wanted in (name, name || '=' || value_text)
        or value_number = try_cast(substring(wanted, length(name) + 2) as double)
    group by run_id
    having count(*) = len(list_distinct(getvariable('label')::varchar[]))
)

select run_id, named_runs.run_name, run_labels.project
from staging.named_runs
inner join staging.run_labels using (run_id)
where
    not named_runs.is_ambiguous
    and (
        getvariable('label') is null
        or run_id in (select fully_labelled.run_id from fully_labelled)
    )
    and (
        getvariable('run_ids') is null
        or run_id in (select unnest(getvariable('run_ids')::varchar[]))
    )
