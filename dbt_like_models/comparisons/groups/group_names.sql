/*
description: What each group of repeats is called, and the labels that it pools. One row per group.
materialized: view
unique_key: [project, group_id]
columns:
  group_name: >-
    The settings that tell the group from the others of its project, or else its runs' names.
  pooled_labels: The labels that differ among its runs and yet do not part it.
*/
with members as (
    select * from staging.repeats
),

sizes as (
    select
        members.project,
        group_id,
        min(split_by) as split_by,
        min(place) as place,
        case
            when min(sweep_name) = max(sweep_name) then min(sweep_name) else members.project
        end as folder_name,
        count(*) as runs,
        count(*) over (partition by members.project) as groups_in_project
    from members
    inner join staging.run_folders using (run_id)
    group by members.project, group_id
),

differing as (
    select cohort_id as project, name, is_unset_in_some and not is_label as can_be_unset
    from staging.differing_settings
    where scope = 'project' and matters and role is distinct from 'seed'
),

settings as (
    select
        project,
        group_id,
        name,
        min(value_text) as shown,
        min(level) as shared_level,
        bool_or(is_label) as has_label,
        count(*) = sizes.runs and min(level) = max(level) as is_shared,
        can_be_unset,
        sizes.groups_in_project
    from members
    inner join sizes using (project, group_id)
    inner join staging.comparable_settings using (run_id)
    inner join differing using (project, name)
    group by project, group_id, name, can_be_unset, sizes.runs, sizes.groups_in_project
),

telling as (
    select project, group_id, name, shown
    from settings
    where is_shared
    window one_setting as (partition by project, name)
    qualify
        min(shared_level) over one_setting != max(shared_level) over one_setting
        or (can_be_unset and count(*) over one_setting < groups_in_project)
),

descriptions as (
    select project, group_id, string_agg(name || '=' || shown, ' ' order by name) as description
    from telling
    group by project, group_id
),

pooled as (
    select project, group_id, string_agg(name, ', ' order by name) as pooled_labels
    from settings
    where has_label and not is_shared
    group by project, group_id
)

select
    project,
    group_id,
    coalesce(split_by, nullif(concat_ws(' ', place, description), ''), folder_name)
        as group_name,
    pooled_labels
from sizes
left join descriptions using (project, group_id)
left join pooled using (project, group_id)
