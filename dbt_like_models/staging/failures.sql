/*
description: The step from which a failed run is dead. One row per failed run.
materialized: view
per_run: true
unique_key: [run_id]
columns:
  step: The first step that shows any of its failures; 0 where one holds from the start.
*/
select
    run_id,
    min(first_step) as step
from run_findings
where severity = 'failed'
group by run_id
