/*
description: >-
  The settings that could affect the result, and whose values differ between the two sides of
  compare. One row per setting.
materialized: view
unique_key: [setting]
columns:
  setting: Its name.
  new: The values of the new runs, with commas between; NULL if none of their files gives one.
  base: The values of the base runs, with commas between.
*/
with levels as (
    select name, is_new, min(value_text) as value_text, min(value_number) as value_number
    from staging.comparable_settings
    inner join staging.compared_runs using (run_id)
    group by name, is_new, level
)

select
    name as setting,
    string_agg(value_text, ', ' order by value_number, value_text) filter (is_new) as new,
    string_agg(value_text, ', ' order by value_number, value_text) filter (not is_new) as base
from staging.differing_settings as differing
inner join levels using (name)
where differing.scope = 'listed' and differing.matters
group by name
having new is distinct from base
