/*
description: >-
  The levels, noise and slopes of every series with a direction, over the whole log. Each level is a
  cost, the value times sign, so that lower is always better. One row per run and log_key with a
  finite value.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  trend_clarity:
    default: 2.0
    description: The t statistic from which a slope, or a difference between two levels, is clear.
  convergence_margin:
    default: 0.01
    description: A series has converged once it is within this share of its best value.
  margin_floor:
    default: 0.001
    description: No margin is less than this share of the way from first value to best.
columns:
  entries: Number of finite values logged.
  points: Number of points, which are blocks for a train series and single evals otherwise.
  opening_cost: The first train loss, before smoothing; first_cost for other series.
  first_cost: The first point.
  settled_cost: The first point after the opening tenth.
  early_cost: Mean of the first fifth of the points.
  best_cost: The best point, the earliest of ties.
  best_point: Its position, from 1.
  best_step: Its step.
  late_cost: Mean of the last fifth.
  recent_cost: The better of the last two points.
  last_cost: The last finite point.
  last_middle_cost: Its middle_cost.
  first_step: Step of the first point.
  last_step: Step of the last point.
  progress: How much better the best point is than the first.
  setback: How much worse the last point is than the best.
  gain: How much better the last fifth is than the first.
  all_gained: The progress; for a loss, from the first train loss where that is higher.
  gaining_share: The share of the points that beat the one before.
  ceiling: For a rate, a guess from the values at its full scale, 1 or 100; else NULL.
  noise: Standard deviation of a point around the trend.
  margin_of_error: The least difference between two points that is clear.
  margin_of_gain: The least gain, from the first fifth to the last, that is clear.
  margin_from_best: The least difference from the best point that is clear, as that may be lucky.
  margin_from_opening: The least difference between the first entry and the last fifth that is.
  within_noise: How far from the best a point of a train series may lie by luck; 0 for evals.
  entry_noise: The noise of one logged entry, before smoothing.
  converged_step: First step within the convergence margin of the best.
  last_gain_step: The step of the point before that, from which the series still gained.
  step_to_90pct: First step that made 90% of the way from the first value to the best.
  slope_t: The t statistic of the line through all points; positive where the series gains.
  tail_slope: The gain per point since converged_step, or in the last quarter if that is longer.
  tail_slope_t: Its t statistic.
  half_slope: The gain per point in the later half.
  half_slope_t: Its t statistic.
asserts: [noise >= 0, progress >= 0, setback >= 0]
*/
with series as (
    select
        run_id,
        log_key,
        source,
        sign,
        sum(entries)::bigint as entries,
        -- A block's mean varies by about the spread of its entries over their number.
        list_sort(list((log_index, step, cost, spread / entries))) as in_order,
        arg_max(middle_cost, log_index) as last_middle_cost
    from staging.directed_points
    where cost is not null
    group by run_id, log_key, source, sign
),

levels as (
    select
        * exclude (in_order),
        len(in_order) as points,
        [point[2] for point in in_order] as steps,
        [point[3] for point in in_order] as costs,
        list_min(costs) as best_cost,
        list_position(costs, best_cost) as best_point,
        ceil(points / 5)::bigint as fifth,
        [point[4] for point in in_order] as block_errors,
        list_median(block_errors[points // 2 + 1:]) as block_noise
    from series
),

spaced as (
    select
        *,
        -- The clamp keeps sums of squares finite.
        [least(greatest(cost - best_cost, -1e100), 1e100) for cost in costs] as gaps,
        -- Points a twentieth of the series apart are compared, so that a slow drift is noise too.
        greatest(points // 20, 1) as lag,
        -- Bests and finals lie in the later half, where a train series is also at its calmest.
        if(source = 'train', greatest(least(points // 2, points - 8) - lag, 1), 1) as first_calm
    from levels
),

triples as (
    select
        *,
        list_zip(gaps[first_calm:], gaps[first_calm + lag:], gaps[first_calm + 2 * lag:], true)
            as triples
    from spaced
),

-- A bend is how far three points are from a straight line, and a zigzag is how far the middle one
-- sticks out above, or below, both others. A steady trend has neither, so they measure noise alone.
wobbles as (
    select
        * exclude (triples),
        [abs(three[1] - 2 * three[2] + three[3]) for three in triples] as bends,
        list_sort([
            abs(three[2] - list_median([three[1], three[2], three[3]]))
            for three in if(points < 8, triples, [])
        ]) as zigzags
    from triples
),

noises as (
    select
        wobbles.* exclude (bends, zigzags),
        metric_names.kind,
        case
            when not metric_names.is_rate then null
            -- An error rate can pass 1 as a fraction, though hardly at both ends of a run.
            when sign = 1 then if(least(abs(costs[1]), abs(costs[-1])) > 1.5, 100, 1)
            else if(abs(best_cost) > 1.001, 100, 1)
        end as ceiling,
        -- For normal noise the median bend is 1.652 standard deviations, and the mean zigzag 0.564.
        list_median(bends) / 1.652 as bend_noise,
        -- The largest zigzag is left out, since it may be the turn of the curve.
        coalesce(list_sum(zigzags[:-2]) / len(zigzags) / 0.564, 0) as zigzag_noise,
        greatest(
            -- A few points along a smooth curve have large bends, but no zigzag.
            if(wobbles.points < 8, zigzag_noise, bend_noise),
            least(block_noise, 1e100),
            -- On a small eval set, one example that flips moves a rate by a large amount.
            if(metric_names.kind = 'rate', ceiling / eval_series.examples / 2, 0)
        ) as noise,
        if(log_key = 'loss', sign * train_stats.opening_loss, costs[1]) as opening_cost,
        -- The first eval may come after most of the fall, which the train loss still shows.
        greatest(
            costs[1],
            if(metric_names.kind in ('loss', 'cost') and sign = 1, train_stats.opening_loss, null)
        ) - best_cost as all_gained
    from wobbles
    inner join staging.metric_names using (run_id, log_key, source)
    left join staging.train_stats using (run_id)
    left join staging.eval_series using (run_id, log_key)
),

arrivals as (
    select
        *,
        -- The best of many noisy points lies beyond their level by luck alone.
        noise * sqrt(ln(points)) as luck,
        -- An eval is exact, since every one is of the same examples.
        if(source = 'train', luck, 0) as within_noise,
        greatest(gaps[1] / 10, within_noise) as last_tenth,
        -- Where little was gained in all, even 1% of the best can be most of the way.
        greatest($convergence_margin * abs(best_cost), $margin_floor * all_gained) as margin,
        least(greatest(margin, within_noise), last_tenth) as converged_within,
        -- The divisor lets a value that is exactly on a margin count, whatever its rounding.
        list_position([gap / (1 + 1e-9) <= converged_within for gap in gaps], true) as arrival,
        list_position([gap / (1 + 1e-9) <= last_tenth for gap in gaps], true) as near_arrival,
        greatest(least(arrival, points - points // 4, points - 1), 1) as tail_start
    from noises
),

stretches as (
    select
        run_id,
        log_key,
        lag,
        unnest(['whole', 'half', 'tail']) as stretch,
        unnest([gaps, gaps[points // 2 + 1:], gaps[tail_start:]]) as gaps
    from arrivals
),

-- Ordinary least squares, on lists so that the sums do not depend on the order of the rows.
fits as (
    select
        * exclude (gaps),
        len(gaps)::double as n,
        n * (n * n - 1) / 12 as position_squares,
        list_inner_product(gaps, range(1, len(gaps) + 1)::double[]) as weighted_sum,
        ((n + 1) / 2 * list_sum(gaps) - weighted_sum) / nullif(position_squares, 0) as slope,
        greatest(list_var_pop(gaps) * n - slope * slope * position_squares, 1e-200)
            as residual_squares,
        if(n > 2, sqrt(residual_squares / (n - 2) / position_squares), null) as standard_error,
        slope / (standard_error * (1 + 4 / n) * if(stretch = 'whole', sqrt(lag), 1)) as t_statistic
    from stretches
),

slopes as (
    select
        run_id,
        log_key,
        max(t_statistic) filter (stretch = 'whole') as slope_t,
        max(slope) filter (stretch = 'half') as half_slope,
        max(t_statistic) filter (stretch = 'half') as half_slope_t,
        max(slope) filter (stretch = 'tail') as tail_slope,
        max(t_statistic) filter (stretch = 'tail') as tail_slope_t
    from fits
    group by run_id, log_key
)

select
    run_id,
    log_key,
    source,
    kind,
    sign,
    entries,
    points,
    opening_cost,
    costs[1] as first_cost,
    costs[points // 10 + 2] as settled_cost,
    list_avg(costs[:fifth]) as early_cost,
    best_cost,
    best_point,
    steps[best_point] as best_step,
    list_avg(costs[-fifth:]) as late_cost,
    list_min(costs[-2:]) as recent_cost,
    costs[-1] as last_cost,
    last_middle_cost,
    steps[1] as first_step,
    steps[-1] as last_step,
    first_cost - best_cost as progress,
    last_cost - best_cost as setback,
    early_cost - late_cost as gain,
    all_gained,
    list_avg([(pair[2] < pair[1])::int for pair in list_zip(costs, costs[2:], true)])
        as gaining_share,
    ceiling,
    noise,
    within_noise,
    -- Noise that was measured on few points may be far too low. As with Student's t, the margin
    -- is then wider: by half at 8 points, and by a tenth at 40.
    $trend_clarity * sqrt(2) * noise * (1 + 4 / points) as margin_of_error,
    -- A reward that is mostly 0 has no spread, but for the block of its one lucky batch.
    greatest(margin_of_error + luck, $trend_clarity * block_errors[best_point]) as margin_from_best,
    margin_of_error / sqrt(fifth / lag) as margin_of_gain,
    margin_of_error * sqrt((entries / points + 1 / fifth) / 2) as margin_from_opening,
    noise * sqrt(entries / points) as entry_noise,
    steps[arrival] as converged_step,
    steps[nullif(arrival - 1, 0)] as last_gain_step,
    steps[near_arrival] as step_to_90pct,
    slopes.* exclude (run_id, log_key)
from arrivals
inner join slopes using (run_id, log_key)
