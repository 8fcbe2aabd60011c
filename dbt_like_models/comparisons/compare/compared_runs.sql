/*
description: >-
  The two sides of compare. The session's variable run_ids lists the runs of both, and new those of
  the new side. One row per run, so none without those variables.
materialized: view
unique_key: [run_id]
columns:
  is_new: The run is on the new side, and not in the base.
  side_size: The number of runs on its side.
*/
select
    run_id,
    run_name,
    list_contains(getvariable('new')::varchar[], run_id) as is_new,
    count(*) over (partition by is_new) as side_size
from runs
where list_contains(getvariable('run_ids')::varchar[], run_id) and is_new is not null
