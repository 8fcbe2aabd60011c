/*
description: >-
  Eval loss rose well above its lowest while train loss fell. It is only info while the score is
  still near its best.
finding:
  name: overfit
  severity: warning
  priority: 30
  info_if: score_is_at_best
  explains: [far_from_best]
  casts_doubt_on_weights: false
  thresholds: [overfit_margin]
per_run: true
*/
with scores as (
    select
        run_id,
        log_key,
        setback <= greatest($flat_margin * abs(best_cost), margin_of_error / 2)
        and isfinite(eval_series.final_value)
        and not eval_series.is_constant as is_at_best
    from staging.series_changes as score
    inner join staging.eval_series using (run_id, log_key)
    where score.is_score and score.points >= 2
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
