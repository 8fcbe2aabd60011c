/*
description: >-
  The smoothed train series: the loss, or the reward of a reinforcement run. Its n finite points
  are cut into equal blocks of about sqrt(n) / 2. One row per run and block.
materialized: view
per_run: true
unique_key: [run_id, block]
columns:
  log_key: loss, or the reward's key.
  block: Position of the block, from 1.
  blocks: Number of blocks in the run.
  points: Number of points in the block.
  first_index: log_index of its first point.
  log_index: log_index of its last point.
  first_step: Step of its first point.
  step: Step of its last point, as the Trainer labels its own means.
  value: Mean of the points.
  middle: Median of the points.
  peak: Highest point.
asserts: [points > 0]
*/
with judged as materialized (
    select
        run_id,
        -- Millions of rows sort and group faster by a number than by run_id.
        (row_number() over ())::integer as run,
        train_stats.reward_key,
        non_finite_logs.death_step
    from staging.train_stats
    left join staging.non_finite_logs using (run_id)
),

series as (
    select
        judged.run,
        train_logs.log_index,
        train_logs.step,
        train_logs.loss as value
    from train_logs
    inner join judged using (run_id)
    -- Once a run has died, its logged 0.0 stands for NaN and must not pass for a best.
    where
        judged.reward_key is null
        and (judged.death_step is null or train_logs.step < judged.death_step)

    union all

    select
        judged.run,
        train_metrics.log_index,
        train_metrics.step,
        train_metrics.value
    from train_metrics
    inner join judged using (run_id)
    where train_metrics.log_key = judged.reward_key
),

numbered as (
    select
        *,
        row_number() over log as point,
        count(*) over (log rows between unbounded preceding and unbounded following) as points,
        points // greatest(1, floor(sqrt(points) / 2)::bigint) as blocks
    from series
    where isfinite(value) and step >= 0
    window log as (partition by run order by log_index)
),

grouped as (
    select
        run,
        (point - 1) * blocks // points + 1 as block,
        blocks,
        min(log_index) as first_index,
        max(log_index) as log_index,
        min(step) as first_step,
        max(step) as step,
        -- Sorted, so that the mean does not depend on the order in which rows arrive.
        list_sort(list(value)) as sorted
    from numbered
    group by all
)

select
    judged.run_id,
    coalesce(judged.reward_key, 'loss') as log_key,
    block,
    blocks,
    len(sorted) as points,
    first_index,
    log_index,
    first_step,
    step,
    -- The clamp keeps the mean of equal points exact, and a sum that overflows finite.
    least(greatest(list_avg(sorted), sorted[1]), sorted[-1]) as value,
    sorted[(points + 1) // 2] / 2 + sorted[points // 2 + 1] / 2 as middle,
    sorted[-1] as peak
from grouped
inner join judged using (run)
