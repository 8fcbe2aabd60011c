/*
description: The step from which a failed run is dead. One row per failed run.
materialized: view
per_run: true
unique_key: [run_id]
columns:
  step: The first step that shows any of its failures; 0 where one holds from the start.
  void_step: The step from which no value can be a best; NULL if its failures void none.
*/
select
    run_id,
    -- A finding that casts no doubt on the weights starts at a step that is itself sound.
    min(first_step + (not casts_doubt_on_weights)::integer) as step,
    min(first_step + (not casts_doubt_on_weights)::integer) filter (not keeps_best) as void_step
from staging.reported_findings
where severity = 'failed' and not is_explained
group by run_id
