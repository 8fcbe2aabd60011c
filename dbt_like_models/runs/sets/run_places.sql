/*
description: >-
  All that decides which sets a run is in and whether it counts there. It is a table, since every
  comparison reads it several times. One row per run.
materialized: table
unique_key: [run_id]
columns:
  original_id: The run that this one is a copy of, or else itself.
  copy_rank: >-
    Its place among an original and its copies, from 1: the original, then the longest copy that is
    not excluded.
*/
select
    run_id,
    facts.run_name,
    run_labels.project,
    run_labels.is_excluded,
    folders.sweep_dir,
    min(folders.sweep_name) over (partition by folders.sweep_dir) as sweep_name,
    coalesce(duplicates.duplicate_of, run_id) as original_id,
    row_number() over (
        partition by original_id
        order by
            original_id != run_id asc, run_labels.is_excluded asc, facts.global_step desc,
            facts.run_name asc
    ) as copy_rank
from staging.run_facts as facts
inner join staging.run_labels using (run_id)
inner join staging.run_folders as folders using (run_id)
left join staging.duplicates using (run_id)
