/*
description: >-
  The sets of chosen runs that are compared or added up, and which runs count in each. The session's
  variable by, a list of settings or labels, splits sweeps. One row per chosen run and scope.
materialized: view
unique_key: [run_id, scope]
columns:
  scope: >-
    all; project; choice, which is all the chosen runs or else a project; sweep, which is all the
    chosen runs or else the siblings in a folder; or listed, the runs in the variable run_ids.
  cohort_id: Identifies the set within its scope.
  cohort: The set's name.
  split_by: The run's values of the settings in the variable by.
  is_counted: >-
    The run takes part in the set's rankings and totals: it is not excluded, and no copy of another
    run of the set. Every listed run counts, since it was asked for by name.
  counted_as: The run of the set that stands for this one and its copies.
*/
with splits as (
    select run_id, map(list(name), list(regexp_replace(level, '\.0$', ''))) as levels
    from staging.run_traits
    where list_contains(getvariable('by')::varchar[], name)
    group by run_id
),

chosen as (
    select
        places.*,
        array_to_string(
            list_transform(
                list_sort(list_distinct(getvariable('by')::varchar[])),
                lambda name: name || '=' || coalesce(splits.levels[name], '(unset)')
            ),
            ' '
        ) as split_by,
        nullif(
            concat_ws(
                ' ',
                getvariable('pattern')::varchar,
                array_to_string(getvariable('label')::varchar[], ' ')
            ),
            ''
        ) as choice
    from staging.run_places as places
    semi join staging.chosen_runs using (run_id)
    left join splits using (run_id)
),

families as (
    select *, coalesce(choice, case when split_by is not null then project end) as family
    from chosen
),

members as (
    select
        *,
        unnest(['all', 'project', 'choice', 'sweep', 'listed']) as scope,
        unnest([
            '', project, coalesce(choice, project),
            concat_ws(' ', coalesce(family, sweep_dir), split_by), ''
        ]) as cohort_id
    from families
),

-- A copy counts where its original is in another set.
represented as (
    select *, arg_min(run_id, copy_rank) over copies as counted_as
    from members
    where scope != 'listed' or getvariable('run_ids') is not null
    window copies as (partition by scope, cohort_id, original_id)
)

select
    run_id,
    scope,
    cohort_id,
    case scope
        when 'sweep' then concat_ws(' ', coalesce(family, sweep_name), split_by)
        else cohort_id
    end as cohort,
    split_by,
    scope = 'listed' or (run_id = counted_as and not is_excluded) as is_counted,
    counted_as
from represented
