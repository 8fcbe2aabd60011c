/*
description: >-
  The train loss never got below its first value, and ends clearly above it. A score that gained
  clears the run, and so does an eval loss that gained, unless both losses only recover from a jump.
finding:
  name: never_improved
  severity: failed
  priority: 46
  explains: [not_learning, little_progress, worsening, loss_spike, at_chance, suspect_level]
  thresholds: [patience_steps]
per_run: true
*/
with losses as (
    select
        loss.*,
        best_cost >= opening_cost as never_got_below_start,
        late_cost - opening_cost > greatest($regression_margin * opening_cost, margin_from_opening)
            as ends_clearly_above_start,
        entries >= 2 * $verdict_min_points and has_had_time as is_long_enough,
        -- A curriculum raises the train loss while evals improve. An eval loss that falls together
        -- with the train loss only shows a slow recovery from a blow-up at the start.
        score_has_gained
        or (evals_have_gained and (gain <= 0 or late_cost < $loss_rise_ratio * opening_cost))
            as evals_clear_it
    from staging.series_changes as loss
    inner join staging.run_progress using (run_id)
    where log_key = 'loss' and sign = 1 and opening_cost > 0
)

select
    run_id,
    0 as first_step,
    last_step,
    format(
        'Train loss began at {:.4g}, never got below that, and ends at {:.4g}.',
        opening_cost, late_cost
    ) as evidence
from losses
where
    never_got_below_start
    and ends_clearly_above_start
    and is_long_enough
    and evals_clear_it is not true
