/*
description: The train loss never got below its first value, and ends clearly above it.
finding:
  name: never_improved
  severity: failed
  priority: 46
  explains: [not_learning, little_progress, worsening, loss_spike]
per_run: true
*/
with losses as (
    select
        shapes.*,
        best_cost >= opening_cost as never_got_below_start,
        -- The first entry is one draw, and far noisier than the mean of a block.
        late_cost - opening_cost
        > greatest($regression_margin * abs(opening_cost), 3 * wary_noise * sqrt(entries / points))
            as ends_clearly_above_start,
        entries >= 2 * $verdict_min_points and run_progress.has_had_time as is_long_enough,
        run_progress.evals_have_gained
    from staging.series_shapes as shapes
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
    and evals_have_gained is not true
