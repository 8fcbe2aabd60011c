/*
description: >-
  The smoothed train series: the loss, and each other train metric with a direction. The n finite
  points of one are cut into equal blocks of about sqrt(n) / 2. One row per run, log_key and block.
materialized: table
per_run: true
unique_key: [run_id, log_key, block]
columns:
  block: Position of the block, from 1.
  blocks: Number of blocks in the series.
  points: Number of points in the block.
  first_index: log_index of its first point.
  log_index: log_index of its last point.
  first_step: Step of its first point.
  step: Step of its last point, as the Trainer labels its own means.
  value: Mean of the points.
  middle: Median of the points.
  trough: Lowest point.
  peak: Highest point.
asserts: [points > 0]
*/
with smoothed as materialized (
    select
        run_id,
        metric_names.log_key,
        -- Millions of rows sort and group faster by a number than by run_id and log_key.
        (row_number() over ())::integer as series,
        non_finite_logs.unsound_step
    from staging.metric_names
    left join staging.non_finite_logs using (run_id)
    where metric_names.source = 'train' and metric_names.higher_is_better is not null
),

logged as (
    select
        smoothed.series,
        train_logs.log_index,
        train_logs.step,
        case smoothed.log_key
            when 'loss' then train_logs.loss
            when 'grad_norm' then train_logs.grad_norm
            else train_logs.learning_rate
        end as value
    from train_logs
    inner join smoothed using (run_id)
    -- A logged 0.0 that stands for NaN, or for no loss at all, must not pass for a best.
    where
        smoothed.log_key in ('loss', 'grad_norm', 'learning_rate')
        and (smoothed.unsound_step is null or train_logs.step < smoothed.unsound_step)

    union all

    select
        smoothed.series,
        train_metrics.log_index,
        train_metrics.step,
        train_metrics.value
    from train_metrics
    inner join smoothed using (run_id, log_key)
),

-- Numbering the points by a sort would take as long as all the rest. So each 32 values of log_index
-- make a page, in which a point sets one bit, and its number is the count of bits up to its own.
finite as not materialized (
    select *, log_index >> 5 as page, 1::bigint << (log_index & 31) as own_bit
    from logged
    where isfinite(value) and step >= 0
),

pages as (
    select
        series,
        page,
        bit_or(own_bit) as bits,
        (sum(bit_count(bits)) over (partition by series order by page) - bit_count(bits))::bigint
            as points_in_earlier_pages,
        (sum(bit_count(bits)) over (partition by series))::bigint as points,
        points // greatest(1, floor(sqrt(points) / 2)::bigint) as blocks
    from finite
    group by series, page
),

numbered as (
    select *, pages.points_in_earlier_pages + bit_count(pages.bits & (own_bit - 1)) + 1 as point
    from finite
    inner join pages using (series, page)
),

grouped as (
    select
        series,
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
    smoothed.run_id,
    smoothed.log_key,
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
    sorted[1] as trough,
    sorted[-1] as peak
from grouped
inner join smoothed using (series)
