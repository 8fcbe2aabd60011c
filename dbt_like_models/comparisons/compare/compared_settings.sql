/*
description: >-
  The settings that could affect the result, and in which the run in the session's variable new
  differs from some run in base. One row per such setting.
materialized: view
unique_key: [setting]
columns:
  setting: Its name.
  new: The new run's value; NULL if none of its files gives one.
  base: The values of the base runs, with commas between.
*/
with settings as (
    select
        run_settings.*,
        run_id = getvariable('new')::varchar as is_new,
        coalesce(value_number::varchar, value_text) as level
    from run_settings
    inner join staging.setting_roles using (name)
    where
        (is_new or list_contains(getvariable('base')::varchar[], run_id))
        and coalesce(setting_roles.role != 'inert', true)
    -- What the state file shows only stands in for arguments that no file gives.
    qualify
        name not in ('peak_learning_rate', 'train_batch_size')
        or count(*) filter (name = 'learning_rate') over () <= len(getvariable('base')::varchar[])
),

-- Where one side saved no arguments at all, the other's hundred would drown the rest.
shared_sources as (
    select source
    from settings
    group by source
    having bool_or(is_new) and bool_or(not is_new) or source in ('label', 'trial_params')
)

select
    name as setting,
    max(value_text) filter (is_new) as new,
    array_to_string(list_sort(list(distinct value_text) filter (not is_new)), ', ') as base
from settings
group by name
having
    min(level) != max(level)
    or (
        (bool_and(is_new) or bool_and(not is_new))
        and min(source) in (select shared_sources.source from shared_sources)
    )
