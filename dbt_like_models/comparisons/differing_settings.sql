/*
description: The settings that differ among the counted runs of each set. One row per set and name.
materialized: view
unique_key: [scope, cohort_id, name]
columns:
  values_differ: Two runs have different values. If not, the setting differs by being unset in some.
  is_unset_in_some: >-
    A run lacks the setting, although it has the kind of file that gives it. A run without that file
    is unknown, and differs in nothing.
  source: The file that gives it in most runs.
  matters: >-
    It could affect the result. That leaves out settings that are inert or never switched on,
    stand-ins for arguments that all the runs have, and settings that follow from another that
    differs, as a config does from its model.
*/
with members as (
    select run_id, scope, cohort_id, count(*) over (partition by scope, cohort_id) as all_runs
    from staging.run_cohorts
    where is_counted
),

settings as (
    select * from members
    inner join staging.comparable_settings using (run_id)
    where all_runs > 1
),

sources as (
    select scope, cohort_id, source, count(distinct run_id) as runs_with_source
    from settings
    group by scope, cohort_id, source
),

names as (
    select
        scope,
        cohort_id,
        name,
        min(level) != max(level) as values_differ,
        count(*) < max(case when was_chosen then all_runs else sources.runs_with_source end)
            as is_unset_in_some,
        arg_max(source, (sources.runs_with_source, source)) as main_source,
        min(role) as role,
        min(prominence) as prominence,
        bool_and(is_label) as is_only_a_label,
        bool_and(is_inert) or bool_and(is_switched_off) as has_no_effect,
        bool_and(is_stand_in) as is_only_a_stand_in,
        case when count(follows) = count(*) then min(follows) end as only_follows,
        bool_or(bool_or(gives_arguments) and count(*) = max(all_runs)) over cohort
            as all_have_arguments,
        list(distinct min(decides)) filter (min(level) != max(level)) over cohort as changed
    from settings
    inner join sources using (scope, cohort_id, source)
    group by scope, cohort_id, name
    window cohort as (partition by scope, cohort_id)
)

select
    scope,
    cohort_id,
    name,
    values_differ,
    is_unset_in_some,
    main_source as source,
    role,
    prominence,
    is_only_a_label as is_label,
    not has_no_effect
    and not (is_only_a_stand_in and all_have_arguments)
    and list_contains(changed, only_follows) is not true as matters
from names
where values_differ or is_unset_in_some
