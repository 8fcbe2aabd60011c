/*
description: >-
  The log of an unfinished run goes on past its last checkpoint, and nothing says that it died.
finding: {name: unsaved_steps, severity: info, priority: 48}
per_run: true
*/
select
    run_id,
    saved_step as first_step,
    last_step,
    format(
        'The log runs {} steps past the last checkpoint, at {}. If the run died, they are lost.',
        steps, saved_step
    ) as evidence
from staging.lost_steps
where not had_ended and steps > 0 and saved_step is not null
