/*
description: >-
  What runs can be parted by: each setting and label, the project and the folder. One row per run
  and name.
materialized: view
unique_key: [run_id, name]
columns:
  level: The value in a form in which 8 and 8.0 are equal.
*/
select run_id, name, value_text, value_number, level
from staging.comparable_settings
where name not in ('project', 'folder')

union all

select run_id, 'project', project, null, project as level
from staging.run_labels

union all

select run_id, 'folder', regexp_replace(run_name, '[^/]*$', '*') as folder, null, folder as level
from runs
