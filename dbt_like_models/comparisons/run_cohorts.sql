/*
description: >-
  The sets of chosen runs that are compared with each other. The session's variable by, a list of
  settings or labels, splits them further. One row per counted run and scope.
materialized: view
unique_key: [run_id, scope]
columns:
  scope: >-
    project; choice, which is all the chosen runs or else a project; or sweep, which is all the
    chosen runs or else the siblings in a folder.
  cohort_id: Identifies the set within its scope.
  cohort: The set's name.
  split_by: The run's values of the settings in the variable by.
*/
with counted as (
    select
        *,
        regexp_replace(run_name, '[^/]*$', '*') as folder
    from staging.chosen_runs
    where is_counted
),

traits as (
    select run_id, name, coalesce(value_number::varchar, value_text) as value from run_settings
    where list_contains(getvariable('by')::varchar[], name)
    union all
    select run_id, 'project', project from counted
    union all
    select run_id, 'folder', folder from counted
),

split_names as (
    select distinct unnest(getvariable('by')::varchar[]) as name
),

splits as (
    select
        run_id,
        string_agg(
            name || '=' || regexp_replace(coalesce(traits.value, '(unset)'), '\.0$', ''), ' '
            order by name
        ) as split_by
    from counted
    cross join split_names
    left join traits using (run_id, name)
    group by run_id
),

named as (
    select
        run_id,
        counted.project,
        splits.split_by,
        nullif(
            concat_ws(
                ' ',
                getvariable('pattern')::varchar,
                array_to_string(getvariable('label')::varchar[], ' ')
            ),
            ''
        ) as choice,
        coalesce(choice, case when splits.split_by is not null then counted.project end) as family,
        coalesce(family, counted.parent_dir) as sweep_id,
        coalesce(family, min(counted.folder) over (partition by counted.parent_dir)) as sweep
    from counted
    left join splits using (run_id)
)

select run_id, 'project' as scope, project as cohort_id, project as cohort, split_by
from named

union all

select run_id, 'choice', coalesce(choice, project), coalesce(choice, project), split_by
from named

union all

select
    run_id,
    'sweep',
    concat_ws(' ', sweep_id, split_by),
    concat_ws(' ', sweep, split_by),
    split_by
from named
