/*
description: >-
  The levels and the noise of every series with a direction, over the whole log. Each level is a
  cost, the value times sign, so that lower is always better. One row per run and log_key with a
  finite value.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  regression_floor:
    default: 0.01
    description: A setback under this share of all that was gained does not matter.
columns:
  entries: Number of finite values logged.
  points: Number of points, which are blocks for a train series and single evals otherwise.
  opening_cost: The first train loss, before smoothing; first_cost for other series.
  first_cost: The first point.
  early_cost: Mean of the first fifth of the points.
  best_cost: The best point, the earliest of ties.
  best_point: Its position, from 1.
  best_step: Its step.
  step_before_best: The step of the point before it.
  late_cost: Mean of the last fifth.
  recent_cost: The better of the last two points.
  last_cost: The last finite point.
  last_middle_cost: Its middle_cost.
  last_step: Its step.
  progress: How much better the best point is than the first.
  setback: How much worse the last point is than the best.
  all_gained: The progress; for a loss, from the first train loss where that is higher.
  negligible_setback: A setback up to this size does not matter, whatever its share of the best.
  gaining_share: The share of the points that beat the one before.
  ceiling: For a rate, a guess from the values at its full scale, 1 or 100; else NULL.
  noise: Standard deviation of a point around the trend.
  wary_noise: The noise, raised where it was measured on few points and may be far too low.
  gain: How much better the last fifth is than the first.
  gain_error: The standard error of that gain.
asserts: [noise >= 0, progress >= 0, setback >= 0]
*/
with series as (
    select
        run_id,
        log_key,
        source,
        sign,
        sum(entries)::bigint as entries,
        list(cost order by log_index) as costs,
        -- A block's mean varies by about the spread of its entries over their number.
        list(least(spread / entries, 1e300) order by log_index) as block_swings,
        list(step order by log_index) as steps,
        arg_max(middle_cost, log_index) as last_middle_cost
    from staging.directed_points
    where cost is not null
    group by run_id, log_key, source, sign
),

levels as (
    select
        *,
        len(costs) as points,
        list_min(costs) as best_cost,
        list_position(costs, best_cost) as best_point,
        (points + 4) // 5 as fifth,
        -- Bests and finals lie in the later half, where a train series is also at its calmest.
        greatest(8, points // 2) as later_points,
        -- A bend is how far three neighbours are from a straight line. A steady trend has none, so
        -- bends measure the noise alone.
        [least(abs(costs[i - 1] - 2 * costs[i] + costs[i + 1]), 1e300) for i in range(2, points)]
            as bends,
        -- A zigzag is how far a point sticks out above, or below, both of its neighbours. Unlike a
        -- bend it is 0 all along a smooth curve, so it suits a series of few points.
        list_sort([
            least(
                greatest(
                    costs[i] - greatest(costs[i - 1], costs[i + 1]),
                    least(costs[i - 1], costs[i + 1]) - costs[i],
                    0
                ),
                1e300
            )
            for i in range(2, points)
        ]) as zigzags
    from series
),

-- For normal noise the median bend is 1.652 standard deviations, and the mean zigzag 0.564.
estimates as (
    select
        *,
        list_median(if(source = 'train', bends[-later_points:], bends)) / 1.652 as bend_noise,
        -- The largest zigzag is left out, since it may be the turn of the curve.
        coalesce(list_sum(zigzags[:-2]) / len(zigzags) / 0.564, 0) as zigzag_noise,
        list_median(block_swings[-later_points:]) as block_noise,
        case
            when not metric_names.is_rate then null
            -- An error rate can pass 1 as a fraction, though hardly at both ends of a run.
            when sign = 1 then if(least(abs(costs[1]), abs(costs[-1])) > 1.5, 100, 1)
            else if(abs(best_cost) > 1.001, 100, 1)
        end as ceiling,
        metric_names.kind in ('loss', 'cost') and sign = 1 as is_like_a_loss
    from levels
    inner join staging.metric_names using (run_id, log_key, source)
)

select
    run_id,
    log_key,
    source,
    estimates.kind,
    sign,
    entries,
    estimates.points,
    costs[1] as first_cost,
    if(log_key = 'loss', sign * train_stats.opening_loss, first_cost) as opening_cost,
    list_avg(costs[:fifth]) as early_cost,
    best_cost,
    best_point,
    steps[best_point] as best_step,
    steps[nullif(best_point - 1, 0)] as step_before_best,
    list_avg(costs[-fifth:]) as late_cost,
    list_min(costs[-2:]) as recent_cost,
    costs[-1] as last_cost,
    last_middle_cost,
    steps[-1] as last_step,
    first_cost - best_cost as progress,
    last_cost - best_cost as setback,
    -- The first eval may come after most of the fall, which the train loss still shows.
    if(is_like_a_loss, greatest(first_cost, train_stats.opening_loss), first_cost) - best_cost
        as all_gained,
    -- Near zero, a loss can double and still be as good as solved.
    least($regression_floor * all_gained, if(is_like_a_loss, $min_loss_rise / 2, null))
        as negligible_setback,
    list_avg([(costs[i] < costs[i - 1])::int for i in range(2, estimates.points + 1)])
        as gaining_share,
    ceiling,
    greatest(
        case
            when estimates.points < 8 then zigzag_noise
            when source = 'train' then bend_noise
            -- A few evals along a smooth curve have large bends, but no zigzag.
            else least(bend_noise, 2 * zigzag_noise)
        end,
        block_noise,
        -- On a small eval set, one example that flips moves a rate by a large amount.
        if(estimates.kind = 'rate', ceiling / eval_series.examples / 2, 0)
    ) as noise,
    noise * (1 + 4 / estimates.points) as wary_noise,
    early_cost - late_cost as gain,
    wary_noise * sqrt(2 / fifth) as gain_error
from estimates
left join staging.train_stats using (run_id)
left join staging.eval_series using (run_id, log_key)
