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
    -- A user can make these three fail a run. They start at a best, which is itself sound.
    min(first_step + (finding in ('overfit', 'wrong_direction', 'best_not_saved'))::integer) as step
from run_findings
where severity = 'failed'
group by run_id
