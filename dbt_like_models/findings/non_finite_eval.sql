/*
description: Eval loss, or the task's score, ends non-finite while training looks sound.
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
    min(points.step),
    max(points.step),
    format('{} is not finite from step {}.', log_key, min(points.step))
from staging.directed_points as points
inner join staging.series_shapes as shapes using (run_id, log_key)
inner join staging.run_metrics using (run_id)
where log_key = run_metrics.score_key and points.step > shapes.last_step
group by run_id, log_key
