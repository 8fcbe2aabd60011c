/*
description: >-
  The steps that an unfinished run logged after its last checkpoint. One row per such run with a
  log other than its state.
materialized: view
per_run: true
unique_key: [run_id]
columns:
  saved_step: The step of its furthest state; NULL if it has none.
  last_step: The last step that it logged.
  steps: The steps between the two; NULL where the log gives none.
  end_reason: How it died, where console output says.
asserts: [steps >= 0]
*/
select
    run_id,
    case when runs.source = 'state' then runs.global_step end as saved_step,
    facts.global_step as last_step,
    facts.global_step - least(greatest(saved_step, 0), facts.global_step) as steps,
    facts.end_reason
from staging.run_facts as facts
inner join runs using (run_id)
semi join staging.run_launches using (run_id)
where facts.status = 'unfinished'
