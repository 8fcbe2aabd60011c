/*
description: The train loss jumped, and came at least halfway back.
finding: {name: loss_spike, severity: warning, priority: 40}
per_run: true
vars:
  spike_prominence:
    default: 4.0
    description: How many times the usual swing of the loss nearby a spike must be.
*/
-- A jump that the run never recovered from belongs to the finding that says so.
with lasting_rises as (
    select run_id, first_step from staging.finding_diverged
    union all
    select run_id, first_step from staging.finding_worsening
),

jumps as (
    select
        loss_jumps.*,
        -- Small batches make heavy tails, so a spike must stand out from the other swings; twice
        -- as far, if it stays under the loss that the run began with.
        rise > if(peak < opening, 2, 1) * $spike_prominence * usual_swing
        and peak - later_peak >= least_rise as stands_out,
        later_level < level + rise / 2 as came_back
    from staging.loss_jumps
    anti join lasting_rises
        on loss_jumps.run_id = lasting_rises.run_id and loss_jumps.step >= lasting_rises.first_step
)

select
    run_id,
    min(train_logs.step) as first_step,
    max(train_logs.step) as last_step,
    format(
        'Train loss jumped from {:.4g} to {:.4g} at step {}, then recovered.',
        arg_max(jumps.level, (train_logs.loss, -train_logs.log_index)),
        max(train_logs.loss),
        arg_max(train_logs.step, (train_logs.loss, -train_logs.log_index))
    ) as evidence
from jumps
inner join train_logs using (run_id)
where
    jumps.stands_out
    and jumps.came_back
    and train_logs.log_index between jumps.first_index and jumps.log_index
    and train_logs.loss between jumps.level + jumps.rise / 2 and jumps.peak
    and train_logs.step >= 0
group by run_id
