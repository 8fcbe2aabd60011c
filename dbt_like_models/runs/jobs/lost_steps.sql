/*
description: >-
  The steps that a run logged after its last save. One row per unfinished run with a log other than
  its state, and per run whose job died once training had ended.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  saved_step: >-
    The step of its final model or furthest state, or that which it was last resumed from; else
    NULL.
  last_step: The last step that it logged.
  steps: The steps between the two; NULL where the log gives none.
  end_reason: How it died, where console output says.
  had_ended: Training had ended by then.
  has_final_model: It had ended, and saved a whole model after that.
  was_complete_and_saved: It had ended, and its last step is saved.
asserts: [steps >= 0]
*/
with last_resumes as (
    select run_id, max(first_step) as first_step
    from launches
    where is_resume
    group by run_id
),

-- A resume proves a checkpoint at the last entry that it kept, or soon after.
resumed_from as (
    select run_id, max(train_logs.step) as step
    from train_logs
    inner join last_resumes using (run_id)
    where train_logs.step < last_resumes.first_step
    group by run_id
),

final_saves as (
    select
        run_id,
        -- A run that pushes to the Hub copies each checkpoint into its folder at once.
        pushes_to_hub and seconds_after_training < -seconds_after_last_write
            as may_be_a_pushed_copy,
        -- A listing cannot tell a whole file from one whose writing failed or was cut off.
        regexp_matches(end_reason, '(?i)no space left|quota|safetensor|serializ|StreamWriter')
        or (end_reason not like 'exception:%' and seconds_after_last_write > -$copy_margin_seconds)
            as may_be_half_written
    from staging.final_models
    inner join staging.run_launches using (run_id)
    where
        seconds_after_training > 0
        and not is_copied_checkpoint
        and not may_be_a_pushed_copy
        and not may_be_half_written
),

-- A launch that died before the last step was followed by another, which ended the run.
died_at_the_end as (
    select distinct run_id
    from launches
    inner join staging.run_launches using (run_id, end_reason)
    inner join staging.run_facts as facts using (run_id)
    where coalesce(launches.last_step >= facts.global_step, true)
),

saves as (
    select
        run_id,
        facts.status != 'unfinished' as had_ended,
        had_ended and final_saves.run_id is not null as has_final_model,
        greatest(
            if(has_final_model, facts.global_step, null),
            if(runs.source = 'state', runs.global_step, null),
            if(had_ended, null, resumed_from.step)
        ) as saved_step,
        facts.global_step as last_step,
        run_launches.end_reason
    from staging.run_facts as facts
    inner join runs using (run_id)
    inner join staging.run_launches using (run_id)
    left join resumed_from using (run_id)
    left join final_saves using (run_id)
    left join died_at_the_end using (run_id)
    where not had_ended or died_at_the_end.run_id is not null
)

select
    *,
    last_step - least(greatest(saved_step, 0), last_step) as steps,
    had_ended and coalesce(saved_step >= last_step, false) as was_complete_and_saved
from saves
