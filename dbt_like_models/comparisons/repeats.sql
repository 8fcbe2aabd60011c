/*
description: >-
  Which runs repeat one experiment: those of a project that differ only in seed or fold or, where
  the session's variable by is set, that share those settings or labels. One row per such run.
materialized: view
unique_key: [run_id]
columns:
  project: The run's project.
  group_id: Identifies the group within its project.
  group_name: >-
    The settings that tell the group from the others of its project, or else its runs' names.
  seeds_repeat: Two of its runs have the same seed and fold, so something unrecorded may differ.
*/
with settings as (
    select
        run_id,
        run_settings.name,
        run_settings.value_text,
        coalesce(run_settings.value_number::varchar, run_settings.value_text) as level,
        coalesce(setting_roles.role = 'seed', false) as is_seed,
        -- Folds differ a little in size, and the log's peak rate depends on where a run stopped.
        -- A run that an earlier release stored may lack its count of labels.
        coalesce(setting_roles.role = 'inert', false)
        or name in ('train_samples', 'eval_samples', 'peak_learning_rate', 'num_labels')
        or (name = 'max_steps' and run_settings.source = 'trainer_state.json') as is_ignored
    from run_settings
    inner join staging.setting_roles using (name)
),

recipes as (
    select
        run_id,
        md5(string_agg(name || '=' || level, ' ' order by name) filter (not is_seed)) as recipe,
        string_agg(name || '=' || level, ' ' order by name) filter (is_seed) as seeds
    from settings
    where not is_ignored
    group by run_id
),

members as (
    select
        run_id,
        cohorts.cohort as project,
        cohorts.split_by,
        coalesce(recipes.recipe, '') as recipe,
        '(?i)((?:^|[^a-z])(?:seed|fold)[-_= ]?)\d+' as marker,
        regexp_replace(runs.run_name, marker, '\1*', 'g') as masked_name,
        nullif(
            concat(recipes.seeds, array_to_string(regexp_extract_all(runs.run_name, marker), '')),
            ''
        ) as draw,
        recipes.seeds is not null as has_seed_setting
    from staging.run_cohorts as cohorts
    inner join runs using (run_id)
    left join recipes using (run_id)
    where cohorts.scope = 'project'
),

-- Equal settings make a group if the seeds are recorded and none repeats. Otherwise the runs differ
-- in something that no file records, and their names must agree too, or their folders.
keyed as (
    select
        *,
        count(distinct draw) over same_recipe = count(*) over same_recipe
        and bool_and(has_seed_setting) over same_recipe as settings_suffice,
        case
            when settings_suffice then ''
            when masked_name != runs.run_name then masked_name
            else regexp_replace(masked_name, '[^/]*$', '*')
        end as place,
        coalesce(split_by, recipe || place) as group_id
    from members
    inner join runs using (run_id)
    where draw is not null or split_by is not null
    window same_recipe as (partition by project, recipe)
),

grouped as (
    select
        *,
        split_by is null and count(distinct draw) over one_group < count(*) over one_group
            as seeds_repeat
    from keyed
    window one_group as (partition by project, group_id)
    qualify split_by is not null or count(distinct draw) over one_group > 1
),

telling_settings as (
    select
        grouped.project,
        grouped.group_id,
        settings.name,
        min(settings.value_text) as value_text
    from grouped
    inner join settings using (run_id)
    where not settings.is_ignored and not settings.is_seed
    group by grouped.project, grouped.group_id, settings.name
    window one_setting as (partition by grouped.project, settings.name)
    qualify min(min(level)) over one_setting != max(max(level)) over one_setting
),

descriptions as (
    select
        project,
        group_id,
        string_agg(name || '=' || value_text, ' ' order by name) as description
    from telling_settings
    group by project, group_id
)

select
    run_id,
    project,
    group_id,
    coalesce(
        grouped.split_by,
        nullif(concat_ws(' ', nullif(grouped.place, ''), descriptions.description), ''),
        min(regexp_replace(grouped.run_name, '[^/]*$', '*')) over (partition by project, group_id)
    ) as group_name,
    grouped.seeds_repeat
from grouped
left join descriptions using (project, group_id)
