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
with after_training as (
    select
        run_id,
        case when runs.source = 'state' then runs.global_step end as saved_step,
        facts.global_step as last_step,
        facts.global_step - least(greatest(saved_step, 0), facts.global_step) as steps,
        run_launches.end_reason
    from staging.run_facts as facts
    inner join runs using (run_id)
    inner join staging.run_launches using (run_id)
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
    select run_id, saved_step, last_step, steps, end_reason, false as had_ended
    from staging.unsaved_work
    where end_reason is not null
    union all
    select run_id, saved_step, last_step, steps, end_reason, true
    from after_training
)

select
    run_id,
    last_step as first_step,
    last_step,
    had_ended and coalesce(saved_step >= last_step, false) as was_complete_and_saved,
    end_reason = 'interrupted' or was_complete_and_saved as is_no_cause_for_alarm,
    concat(
        coalesce(endings.words, 'It raised an exception'),
        case when had_ended then ' once training had ended,' end,
        ' after step ' || last_step,
        case
            when steps is null then ''
            when saved_step is null
                then format('; with no checkpoint seen, {} steps are lost', steps)
            when steps = 0 then ', the step of its last checkpoint'
            else format('; {} steps since the checkpoint at {} are lost', steps, saved_step)
        end,
        '.',
        nullif(regexp_extract(end_reason, '^exception:( .*)', 1), '')
    ) as evidence
from crashes
left join staging.ending_words as endings using (end_reason)
