/*
description: The learning rate reached 0 well before the run ended.
finding: {name: schedule_ended, severity: warning, priority: 25}
per_run: true
*/
select
    run_id,
    min(train_logs.step) as first_step,
    max(train_logs.step) as last_step,
    format('The learning rate is 0 from step {}, but the run went on.', first_step) as evidence
from train_logs
inner join staging.train_stats as stats using (run_id)
where
    train_logs.learning_rate = 0
    and train_logs.step > stats.last_learning_step
    and stats.last_learning_step < 0.9 * stats.last_step
group by run_id
having count(*) >= 3
