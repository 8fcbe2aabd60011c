/*
description: The labels that mean something to the models. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  project: The label project, or else the one that the run's folder suggests.
  note: The label note.
  metric: The label metric, which overrides the primary metric.
  is_excluded: The label exclude is true, which keeps the run out of rankings and totals.
*/
select
    run_id,
    coalesce(max(labels.value_text) filter (labels.name = 'project'), run_folders.project)
        as project,
    max(labels.value_text) filter (labels.name = 'note') as note,
    max(labels.value_text) filter (labels.name = 'metric') as metric,
    count(*) filter (labels.name = 'exclude' and labels.value_number = 1) > 0 as is_excluded
from staging.run_folders
left join labels using (run_id)
group by run_id, run_folders.project
