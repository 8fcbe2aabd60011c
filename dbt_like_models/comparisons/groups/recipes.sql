/*
description: >-
  What each run was trained with, apart from its seed or fold and its labels. One row per run that
  counts in its project.
materialized: view
unique_key: [run_id]
columns:
  project: The run's project.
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

settings as (
    select run_id, project, name, level, is_label, overridden_text, role = 'seed' as is_seed
    from members
    inner join staging.comparable_settings using (run_id)
    where
        role is distinct from 'inert'
        -- Folds differ a little in size, and the log's peak rate depends on where a run stopped.
        -- A run that an earlier release stored may lack its count of labels.
        and not counts_examples
        and name not in ('peak_learning_rate', 'num_labels')
        and follows is distinct from 'length'
),

recorded_values as (
    select distinct project, name, level from settings
    where not is_label
),

-- A label with the name of a setting corrects the run if some run recorded that very value.
-- Any other leaves the run with what it recorded itself.
corrected as (
    select
        run_id,
        name,
        is_seed,
        case
            when not is_label or is_seed or recorded_values.name is not null then settings.level
            when overridden_text in ('true', 'false') then overridden_text::boolean::double::varchar
            else coalesce(try_cast(overridden_text as double)::varchar, overridden_text)
        end as used_level
    from settings
    left join recorded_values using (project, name, level)
),

-- A setting that is switched off is no different from one that is left out.
digests as (
    select
        run_id,
        bit_xor(md5_number(name || '=' || used_level))
        filter (is_seed is not true and used_level != '0.0') as recipe,
        string_agg(name || '=' || used_level, ' ' order by name) filter (is_seed) as seeds
    from corrected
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
    coalesce(hex(digests.recipe), '') as recipe,
    nullif(concat(digests.seeds, named_draw), '') as draw,
    digests.seeds is not null as has_seed_setting,
    case when named_draw != '' then masked_name else regexp_replace(run_name, '[^/]*$', '*') end
        as place
from members
inner join marked using (run_id)
left join digests using (run_id)
