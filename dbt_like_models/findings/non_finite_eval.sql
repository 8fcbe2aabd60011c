/*
description: Eval loss ends non-finite while training looks sound.
finding: {name: non_finite_eval, severity: warning, priority: 36}
per_run: true
*/
select
    run_id,
    eval_tail_step as first_step,
    greatest(train_stats.last_step, eval_tail_step) as last_step,
    format('Eval loss is not finite from step {}, but train loss is.', eval_tail_step) as evidence
from staging.non_finite_logs
left join staging.train_stats using (run_id)
where eval_tail > 0 and not has_died
