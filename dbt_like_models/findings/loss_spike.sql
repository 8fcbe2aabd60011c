/*
description: The train loss jumped far beyond its usual swings, and came at least halfway back.
finding:
  name: loss_spike
  severity: warning
  priority: 40
  thresholds: [loss_rise_ratio, min_loss_rise]
per_run: true
vars:
  spike_prominence:
    default: 4.0
    description: >-
      How many times the usual swing of the loss nearby a spike must be; twice that, if it stays
      under the loss that the run began with.
*/
with jumps as (
    select
        *,
        rise > if(peak < opening, 2, 1) * $spike_prominence * usual_swing as stands_out,
        later_level < level + rise / 2 as came_back
    from staging.loss_jumps
)

select
    run_id,
    min(first_step) as first_step,
    max(last_step) as last_step,
    arg_max(
        format(
            'Train loss jumped from {:.4g} to {:.4g} at step {}, then recovered.',
            level, peak, peak_step
        ),
        (peak, -block)
    ) as evidence
from jumps
where stands_out and came_back
group by run_id
