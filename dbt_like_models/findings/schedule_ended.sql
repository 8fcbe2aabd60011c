/*
description: The learning rate reached 0 well before the run ended.
finding: {name: schedule_ended, severity: warning, priority: 25}
per_run: true
vars:
  idle_share:
    default: 0.1
    description: The share of its steps that a run must take at a rate of 0 to be warned.
*/
select
    run_id,
    zero_rate_step as first_step,
    last_step,
    format('The learning rate is 0 from step {}, but the run went on.', zero_rate_step) as evidence
from staging.train_stats
where last_learning_step < (1 - $idle_share) * last_step and zero_rate_tail >= $lasting_points
