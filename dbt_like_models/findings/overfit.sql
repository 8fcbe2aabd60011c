/*
description: >-
  Eval loss rose while train loss fell. It is only info while the task's score is still near its
  best.
finding:
  name: overfit
  severity: warning
  priority: 30
  info_if: score_is_at_best
  explains: [far_from_best]
per_run: true
*/
with scores as (
    select
        run_id,
        shapes.log_key,
        shapes.setback <= greatest($flat_margin * abs(shapes.best_cost), 2 * shapes.noise)
        and isfinite(eval_series.final_value)
        and not eval_series.is_constant as is_at_best
    from staging.series_shapes as shapes
    inner join staging.eval_series using (run_id, log_key)
    inner join staging.run_metrics using (run_id)
    where shapes.log_key = run_metrics.score_key and shapes.points >= 2
)

select
    run_id,
    turn_step as first_step,
    final_step as last_step,
    coalesce(scores.is_at_best, false) as score_is_at_best,
    format(
        '{} rose from {:.4g} at step {} to {:.4g} while train loss fell from {:.4g} to {:.4g}{}.',
        overfitting.log_key, best_eval_loss, turn_step, final_eval_loss,
        train_loss_at_turn, final_train_loss,
        if(score_is_at_best, ', but ' || scores.log_key || ' is still near its best', '')
    ) as evidence
from overfitting
left join scores using (run_id)
where is_overfit
