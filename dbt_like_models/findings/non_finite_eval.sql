/*
description: >-
  Eval loss, or the score, ends non-finite while training looks sound. Check the eval set.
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

union all

-- A correlation is NaN when the model gives one answer to everything.
select
    run_id,
    nan_tail_step,
    final_step,
    format('{} is not finite from step {}.', log_key, nan_tail_step)
from staging.eval_series
inner join staging.run_metrics using (run_id)
where log_key = run_metrics.score_key and nan_tail_step is not null
