/*
description: >-
  Where each series came close to its best, and the straight lines through its later stretches. A
  pace is a gain per point; a clarity is a pace in standard errors. One row per run and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  convergence_margin:
    default: 0.01
    description: A series has converged once it is within this share of its best value.
  margin_floor:
    default: 0.001
    description: No margin is less than this share of the way from first value to best.
columns:
  arrival_step: First step within the convergence margin of the best.
  step_to_90pct: First step that made 90% of the way from the first value to the best.
  later_progress: How much better the best point is than the best of the first half.
  whole_clarity: Clarity of the pace of the whole series.
  half_pace: Pace of the later half.
  half_clarity: Its clarity.
  tail_pace: Pace from arrival_step, or of the last quarter where that is longer.
  tail_clarity: Its clarity.
  since_best_clarity: Clarity of the pace from the best point on; negative for a decline.
*/
with series as (
    select
        run_id,
        log_key,
        -- The clamp keeps sums of squares finite.
        list(least(greatest(cost, -1e100), 1e100) order by log_index) as costs,
        list(step order by log_index) as steps
    from staging.directed_points
    where cost is not null
    group by run_id, log_key
),

arrivals as (
    select
        run_id,
        log_key,
        series.costs,
        series.steps,
        shapes.points,
        shapes.best_point,
        -- The best of many noisy means lies about two standard deviations beyond their level. An
        -- eval is exact, since every one is of the same examples.
        if(shapes.source = 'train', 2 * shapes.noise, 0) as within_noise,
        greatest(shapes.progress / 10, within_noise) as mostly_within,
        greatest(
            $convergence_margin * abs(shapes.best_cost),
            $margin_floor * shapes.all_gained,
            within_noise
        ) as within_margin,
        -- Where little was gained in all, even 1% of the best can be most of the way.
        least(within_margin, mostly_within) as converged_within,
        -- The divisor lets a value that is exactly on a margin count, whatever its rounding.
        [(cost - costs[best_point]) / (1 + 1e-9) for cost in costs] as distances,
        list_position([distance <= converged_within for distance in distances], true) as arrival,
        list_position([distance <= mostly_within for distance in distances], true) as near_arrival
    from series
    inner join staging.series_shapes as shapes using (run_id, log_key)
),

stretches as (
    select
        run_id,
        log_key,
        steps[arrival] as arrival_step,
        steps[near_arrival] as step_to_90pct,
        list_min(costs[:points // 2]) - costs[best_point] as later_progress,
        unnest(['whole', 'half', 'tail', 'since_best']) as stretch,
        unnest([
            distances,
            distances[points // 2 + 1:],
            distances[greatest(least(arrival, points - points // 4, points - 1), 1):],
            distances[best_point:]
        ]) as costs
    from arrivals
),

-- Ordinary least squares, on lists so that the sums do not depend on the order of the rows.
lines as (
    select
        * exclude (costs),
        len(costs)::double as n,
        n * (n * n - 1) / 12 as position_squares,
        list_var_pop(costs) * n as cost_squares,
        list_inner_product(costs, range(1, len(costs) + 1)::double[]) as weighted_sum,
        ((n + 1) / 2 * list_sum(costs) - weighted_sum) / nullif(position_squares, 0) as pace,
        greatest(cost_squares - pace * pace * position_squares, 1e-200) as residual_squares,
        if(n < 3, null, pace / sqrt(residual_squares / (n - 2) / position_squares)) as clarity
    from stretches
)

select
    run_id,
    log_key,
    arrival_step,
    step_to_90pct,
    later_progress,
    max(clarity) filter (stretch = 'whole') as whole_clarity,
    max(pace) filter (stretch = 'half') as half_pace,
    max(clarity) filter (stretch = 'half') as half_clarity,
    max(pace) filter (stretch = 'tail') as tail_pace,
    max(clarity) filter (stretch = 'tail') as tail_clarity,
    max(clarity) filter (stretch = 'since_best') as since_best_clarity
from lines
group by run_id, log_key, arrival_step, step_to_90pct, later_progress
