/*
description: The console output ends in an error, and the steps since the last checkpoint are lost.
finding:
  name: crashed
  severity: warning
  priority: 19
  explains: [unsaved_steps]
  info_if: is_no_cause_for_alarm
per_run: true
columns:
  was_complete_and_saved: The error came after training had ended and its last step was saved.
*/
with final_saves as (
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

after_training as (
    select
        run_id,
        final_saves.run_id is not null as has_final_model,
        case
            when has_final_model then facts.global_step
            when runs.source = 'state' then runs.global_step
        end as saved_step,
        facts.global_step as last_step,
        facts.global_step - least(greatest(saved_step, 0), facts.global_step) as steps,
        run_launches.end_reason
    from staging.run_facts as facts
    inner join runs using (run_id)
    inner join staging.run_launches using (run_id)
    left join final_saves using (run_id)
    where
        facts.status != 'unfinished'
        -- A launch that died before the last step was followed by another, which ended the run.
        and exists (
            select 1 from launches
            where
                launches.run_id = facts.run_id
                and launches.end_reason = run_launches.end_reason
                and coalesce(launches.last_step >= facts.global_step, true)
        )
),

crashes as (
    select
        run_id,
        saved_step,
        last_step,
        steps,
        end_reason,
        false as had_ended,
        false as has_final_model
    from staging.unsaved_work
    where end_reason is not null
    union all
    select run_id, saved_step, last_step, steps, end_reason, true, has_final_model
    from after_training
)

select
    run_id,
    last_step as first_step,
    last_step,
    had_ended and coalesce(saved_step >= last_step, false) as was_complete_and_saved,
    crashes.end_reason = 'interrupted' or was_complete_and_saved as is_no_cause_for_alarm,
    concat(
        endings.words,
        case when had_ended then ' once training had ended,' end,
        ' after step ' || last_step,
        case
            when has_final_model then '; its final model is saved'
            when steps is null then ''
            when saved_step is null
                then format('; with no checkpoint seen, {} steps are lost', steps)
            when steps = 0 then ', the step of its last checkpoint'
            else format('; {} steps since the checkpoint at {} are lost', steps, saved_step)
        end,
        '.',
        nullif(regexp_extract(crashes.end_reason, '^\w+:( .*)', 1), '')
    ) as evidence
from crashes
left join staging.ending_words as endings
    on split_part(crashes.end_reason, ':', 1) = endings.end_reason
