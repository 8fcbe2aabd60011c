/*
description: >-
  What each run was trained with, apart from its seed or fold and its labels. One row per run that
  counts in its project.
materialized: view
unique_key: [run_id]
columns:
  recipe: A digest of its settings. Repeats of one experiment share it.
  draw: Its seed and fold, from its settings and its name; NULL if neither gives one.
  has_seed_setting: A setting or a label gives its seed or fold.
  place: Its name with the seed or fold masked, or else its folder.
*/
with members as (
    select run_id, cohort as project, split_by
    from staging.run_cohorts
    where scope = 'project' and is_counted
),

-- A label with the name of a setting corrects the run if some run recorded that very value.
-- Any other leaves the run with what it recorded itself.
settings as (
    select
        run_id,
        name,
        coalesce(role = 'seed', false) as is_seed,
        case
            when is_seed or bool_or(not is_label) over (partition by project, name, level)
                then value_text
            else overridden_text
        end as setting_text,
        name || '=' || coalesce(try_cast(setting_text as double)::varchar, setting_text) as setting
    from members
    inner join staging.comparable_settings using (run_id)
    where
        not is_inert
        and (is_seed or not is_switched_off)
        -- Folds differ a little in size, and the log's peak rate depends on where a run stopped.
        -- A run that an earlier release stored may lack its count of labels.
        and name not in ('train_samples', 'eval_samples', 'peak_learning_rate', 'num_labels')
        and follows is distinct from 'length'
),

digests as (
    select
        run_id,
        md5(string_agg(setting, ' ' order by name) filter (not is_seed)) as recipe,
        string_agg(setting, ' ' order by name) filter (is_seed) as seeds
    from settings
    group by run_id
),

marked as (
    select
        run_id,
        run_name,
        '(?i)((?:^|[^a-z])(?:seed|fold)[-_= ]?)\d+' as marker,
        regexp_replace(run_name, marker, '\1*', 'g') as masked_name,
        array_to_string(regexp_extract_all(run_name, marker), '') as named_draw
    from runs
)

select
    run_id,
    members.project,
    members.split_by,
    coalesce(digests.recipe, '') as recipe,
    nullif(concat(digests.seeds, named_draw), '') as draw,
    digests.seeds is not null as has_seed_setting,
    if(named_draw != '', masked_name, regexp_replace(run_name, '[^/]*$', '*')) as place
from members
inner join marked using (run_id)
left join digests using (run_id)
