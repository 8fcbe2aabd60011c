/*
description: >-
  Levels and noise of the smoothed train series. One row per run with a finite train loss or
  reward.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  higher_is_better: True for a reward.
  points: Number of finite points.
  first_value: Mean of the first block.
  best_value: Best mean of a block.
  best_step: Step of that block, the earliest of ties.
  final_value: Mean of the last block.
  final_middle: Median of the last block.
  final_step: Step of the last block.
  early_value: Mean of the first fifth of the blocks.
  late_value: Mean of the last fifth.
  noise: Standard deviation of a block's mean around the trend; 0 with fewer than 8 blocks.
asserts: [noise >= 0]
*/
with bends as (
    select
        *,
        -- A second difference cancels a steady trend and leaves the noise.
        abs(lag(value, 2) over run - 2 * lag(value) over run + value) as bend
    from staging.train_blocks
    window run as (partition by run_id order by block)
),

series as (
    select
        run_id,
        log_key,
        log_key != 'loss' as higher_is_better,
        blocks,
        sum(points)::bigint as points,
        list(value order by block) as means,
        list(step order by block) as steps,
        arg_max(middle, block) as final_middle,
        -- Taken from the later half, where bests and finals lie.
        median(bend) filter (bend < 1e300 and blocks - block < greatest(8, blocks // 2)) as bend
    from bends
    group by run_id, log_key, blocks
)

select
    run_id,
    log_key,
    higher_is_better,
    points,
    blocks,
    means[1] as first_value,
    if(higher_is_better, list_max(means), list_min(means)) as best_value,
    steps[list_position(means, best_value)] as best_step,
    means[-1] as final_value,
    final_middle,
    steps[-1] as final_step,
    list_avg(means[1:(blocks + 4) // 5]) as early_value,
    list_avg(means[blocks - (blocks - 1) // 5:blocks]) as late_value,
    -- For normal noise, the median bend is 0.6745 * sqrt(6) standard deviations.
    if(blocks >= 8, coalesce(bend, 0) / 1.652, 0) as noise
from series
