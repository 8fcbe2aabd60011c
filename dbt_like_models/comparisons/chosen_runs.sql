/*
description: >-
  The runs that the session's variables pattern and label choose; all of them where neither is set.
  A canned query sets these from its parameters. One row per chosen run.
materialized: view
unique_key: [run_id]
columns:
  is_counted: >-
    The run takes part in rankings and totals: it is not excluded, and no copy of a chosen run.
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
),

chosen as (
    select
        run_id,
        run_name,
        project,
        parent_dir,
        status,
        verdict,
        main_finding,
        primary_is_guess,
        est_hours,
        duplicate_of,
        is_excluded
    from run_summary
    where
        run_name glob coalesce(getvariable('pattern')::varchar, '*')
        and (
            getvariable('label') is null
            or run_id in (select fully_labelled.run_id from fully_labelled)
        )
)

select
    chosen.*,
    not chosen.is_excluded and originals.run_id is null as is_counted
from chosen
left join chosen as originals on chosen.duplicate_of = originals.run_id
