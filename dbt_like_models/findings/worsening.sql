/*
description: >-
  Short of a failure, the train loss or the reward ends clearly and far worse than it once was. An
  eval loss that did not worsen clears it.
finding:
  name: worsening
  severity: warning
  priority: 20
  explains: [little_progress, flat_reward, far_from_best]
per_run: true
vars:
  worsening_share:
    default: 0.25
    description: The share of its progress that a train series must lose to be worsening.
*/
with declined as (
    select
        series.*,
        onset_step,
        -- A reward has no natural zero, so it cannot be compared with its best as a ratio.
        lasting_setback > greatest($worsening_share * progress, margin_from_best)
        and (log_key != 'loss' or last_middle_cost >= $loss_rise_ratio * best_cost) as is_large,
        eval_loss_rose_too is false
        or (log_key = 'loss' and coalesce(last_eval_gain_step >= onset_step, false))
            as evals_disagree
    from staging.series_changes as series
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_progress using (run_id)
    where is_train_series and entries >= $verdict_min_points
)

select
    run_id,
    onset_step as first_step,
    last_step,
    format(
        'Smoothed {} went from {:.4g} at step {} to {:.4g} at the end; it began at {:.4g}.',
        log_key, sign * best_cost, best_step, sign * last_cost, sign * first_cost
    ) as evidence
from declined
where is_large and not evals_disagree
