/*
description: The console output ends in an error, and the steps since the last checkpoint are lost.
finding:
  name: crashed
  severity: warning
  priority: 19
  explains: [unsaved_steps]
  info_if: was_on_purpose
per_run: true
*/
select
    run_id,
    last_step as first_step,
    last_step,
    end_reason = 'interrupted' as was_on_purpose,
    concat(
        case end_reason
            when 'out_of_memory' then 'It ran out of memory'
            when 'time_limit' then 'It reached its time limit'
            when 'preempted' then 'It was pre-empted'
            when 'nccl' then 'NCCL failed'
            when 'interrupted' then 'It was interrupted'
            else 'It raised an exception'
        end,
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
from staging.unsaved_work
where end_reason is not null
