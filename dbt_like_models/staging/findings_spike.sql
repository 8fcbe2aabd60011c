/*
description: Runs whose train loss jumped and came back. One row per such run.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  spike_prominence:
    default: 4.0
    description: How many times the usual swing of the loss nearby a spike must be.
columns:
  finding: What was found.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
*/
with swings as (
    select
        run_id,
        block,
        first_index,
        log_index,
        step,
        middle,
        peak,
        -- Looking two blocks back finds the level before a spike that straddles a boundary.
        least(lag(middle) over run, lag(middle, 2) over run) as level,
        peak - level as rise,
        first_value(value) over run as opening,
        -- Bumps are small beside the loss that the run began with, however many times a level
        -- near zero they are.
        greatest($min_loss_rise, least(0.3 * opening, 0.5)) as least_rise
    from staging.train_blocks
    where log_key = 'loss'
    window run as (partition by run_id order by block)
),

jumps as (
    select swings.*
    from swings
    left join staging.findings_rise using (run_id)
    where
        swings.block > 3
        and swings.rise >= greatest(swings.least_rise, ($loss_rise_ratio - 1) * abs(swings.level))
        and coalesce(swings.step < findings_rise.first_step, true)
),

surroundings as (
    select
        jumps.*,
        quantile_disc(others.rise, 0.8) filter (abs(others.block - jumps.block) between 2 and 12)
            as usual_rise,
        median(others.peak) filter (others.block > jumps.block) as later_peak,
        min(others.middle) filter (others.block > jumps.block) as later_level
    from jumps
    inner join swings as others using (run_id)
    group by all
),

-- Small batches make heavy tails, so a spike must stand out from the other peaks, not the mean;
-- twice as far, if it stays under the loss that the run began with.
spikes as (
    select *
    from surroundings
    where
        rise > if(peak < opening, 2, 1) * $spike_prominence * usual_rise
        and peak - later_peak >= least_rise
        and later_level < level + rise / 2
)

select
    run_id,
    'loss_spike' as finding,
    min(train_logs.step) as first_step,
    max(train_logs.step) as last_step,
    format(
        'Train loss jumped from {:.4g} to {:.4g} at step {}, then recovered.',
        arg_max(spikes.level, (train_logs.loss, -train_logs.log_index)),
        max(train_logs.loss),
        arg_max(train_logs.step, (train_logs.loss, -train_logs.log_index))
    ) as evidence
from spikes
inner join train_logs using (run_id)
where
    train_logs.log_index between spikes.first_index and spikes.log_index
    and train_logs.loss between spikes.level + spikes.rise / 2 and spikes.peak
    and train_logs.step >= 0
group by run_id
