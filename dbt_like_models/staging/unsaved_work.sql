/*
description: >-
  The steps that an unfinished run logged after its last checkpoint. One row per such run with a
  log other than its state.
materialized: view
per_run: true
unique_key: [run_id]
columns:
  saved_step: The step of its furthest state, or that which it was last resumed from; else NULL.
  last_step: The last step that it logged.
  steps: The steps between the two; NULL where the log gives none.
  end_reason: How it died, where console output says.
asserts: [steps >= 0]
*/
with last_resumes as (
    select
        run_id,
        max(first_step) as first_step
    from launches
    where is_resume
    group by run_id
),

-- A resume proves a checkpoint at the last entry that it kept, or soon after.
resumed_from as (
    select
        run_id,
        max(train_logs.step) as step
    from train_logs
    inner join last_resumes using (run_id)
    where train_logs.step < last_resumes.first_step
    group by run_id
)

select
    run_id,
    greatest(case when runs.source = 'state' then runs.global_step end, resumed_from.step)
        as saved_step,
    facts.global_step as last_step,
    facts.global_step - least(greatest(saved_step, 0), facts.global_step) as steps,
    facts.end_reason
from staging.run_facts as facts
inner join runs using (run_id)
left join resumed_from using (run_id)
semi join staging.run_launches using (run_id)
where facts.status = 'unfinished'
