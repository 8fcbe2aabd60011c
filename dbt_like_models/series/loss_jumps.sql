/*
description: >-
  Blocks in which the train loss rose well above its level, and how the loss behaves around them.
  One row per run and such block.
materialized: view
per_run: true
unique_key: [run_id, block]
columns:
  level: The loss before the jump.
  peak: The highest loss in the block.
  rise: How far that is above the level.
  peak_step: The step of the peak.
  first_step: First step in the block with a loss over halfway to the peak.
  last_step: Last such step.
  opening: Mean of the run's first block.
  usual_swing: How far the loss usually moves in the blocks nearby.
  later_level: The lowest median of a later block.
*/
with swings as (
    select
        run_id,
        block,
        first_index,
        log_index,
        middle,
        peak,
        peak - trough as spread,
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

-- The first three blocks have no settled level to jump from.
jumps as (
    select * exclude (middle, spread, least_rise)
    from swings
    where block > 3 and rise >= greatest(least_rise, ($loss_rise_ratio - 1) * abs(level))
),

surroundings as (
    select
        jumps.*,
        -- On a falling curve the rises nearby are small or negative, but the spread shows noise.
        greatest(
            quantile_disc(others.rise, 0.8)
            filter (abs(others.block - jumps.block) between 2 and 12),
            median(others.spread / 2) filter (abs(others.block - jumps.block) between 2 and 12)
        ) as usual_swing,
        min(others.middle) filter (others.block > jumps.block) as later_level
    from jumps
    inner join swings as others using (run_id)
    group by all
)

select
    surroundings.* exclude (first_index, log_index),
    arg_max(train_logs.step, (train_logs.loss, -train_logs.log_index)) as peak_step,
    min(train_logs.step) as first_step,
    max(train_logs.step) as last_step
from surroundings
inner join train_logs using (run_id)
where
    train_logs.log_index between surroundings.first_index and surroundings.log_index
    and train_logs.loss between level + rise / 2 and peak
    and train_logs.step >= 0
group by all
