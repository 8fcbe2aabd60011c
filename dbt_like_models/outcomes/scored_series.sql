/*
description: >-
  The first, best and final value of every series that can be judged, eval and smoothed train alike.
  One row per run and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  source:
    description: eval, or train for a smoothed train series.
    tests: [{accepted_values: [eval, train]}]
  higher_is_better: Which way is better; NULL only for a tracked metric that nothing gives a side.
  is_primary: This is the metric that the run is judged by.
  is_tracked: This is the primary metric, and the one that the Trainer chose its best by.
  points: Number of finite values logged.
  first_value: First finite value.
  best_value: Best finite value from before any failure.
  best_step: Step of the best value, the earliest of ties.
  final_value: Last value during training, finite or not.
  final_step: Step of the final value.
  gap: How much worse the final value is than the best; NULL when it is not finite.
*/
with train as (
    select
        run_id,
        log_key,
        'train' as source,
        metric_names.higher_is_better,
        coalesce(shapes.entries, 0) as points,
        coalesce(log_key = 'loss' and non_finite_logs.ends_in_nan, false) as is_nan_at_end,
        if(is_nan_at_end, 'nan'::double, shapes.sign * shapes.last_cost) as final_value,
        if(is_nan_at_end, train_stats.last_step, shapes.last_step) as final_step
    from staging.metric_names
    inner join staging.train_stats using (run_id)
    left join staging.series_shapes as shapes using (run_id, log_key)
    left join staging.non_finite_logs using (run_id)
    where
        metric_names.source = 'train'
        and metric_names.higher_is_better is not null
        and (shapes.entries > 0 or is_nan_at_end)
),

series as (
    select * exclude (is_nan_at_end) from train
    union all
    select run_id, log_key, 'eval', higher_is_better, points, final_value, final_step
    from staging.eval_series
),

-- Only a run that failed can have its best elsewhere than its whole series has.
bests_before_failing as (
    select
        run_id,
        log_key,
        arg_min(value, (cost, log_index)) as best_value,
        arg_min(points.step, (cost, log_index)) as best_step
    from staging.directed_points as points
    inner join staging.failures using (run_id)
    where cost is not null and points.step < failures.void_step
    group by run_id, log_key
),

bests as (
    select
        run_id,
        log_key,
        shapes.sign * shapes.first_cost as first_value,
        if(failures.void_step is null, shapes.sign * shapes.best_cost, earlier.best_value)
            as best_value,
        if(failures.void_step is null, shapes.best_step, earlier.best_step) as best_step
    from staging.series_shapes as shapes
    left join staging.failures using (run_id)
    left join bests_before_failing as earlier using (run_id, log_key)
)

select
    run_id,
    log_key,
    series.source,
    series.higher_is_better,
    log_key = metrics.primary_key as is_primary,
    is_primary and coalesce(log_key = metrics.tracked_key, false) as is_tracked,
    is_primary and metrics.primary_is_guess as primary_is_guess,
    is_primary and metrics.primary_is_ambiguous as primary_is_ambiguous,
    series.points,
    bests.first_value,
    bests.best_value,
    bests.best_step,
    series.final_value,
    series.final_step,
    -- A value from after a failure can be better than the best, which leaves no gap.
    case
        when isfinite(series.final_value) and bests.best_value is not null
            then greatest(if(higher_is_better, -1, 1) * (final_value - bests.best_value), 0) + 0
    end as gap
from series
inner join staging.run_metrics as metrics using (run_id)
left join bests using (run_id, log_key)
where series.higher_is_better is not null or log_key in (primary_key, progress_key)
