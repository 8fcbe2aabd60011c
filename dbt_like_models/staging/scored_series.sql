/*
description: >-
  Every series that can be judged, eval and smoothed train alike, and which is the run's primary
  metric. One row per run and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  source:
    description: eval, or train for the smoothed loss or reward.
    tests: [{accepted_values: [eval, train]}]
  higher_is_better: Which way is better; NULL only for a tracked metric that nothing gives a side.
  is_primary: This is the metric that the run is judged by.
  is_tracked: This is the primary metric, and the one that the Trainer chose its best by.
  primary_is_ambiguous: Another metric had an equal claim to be primary.
  points: Number of finite values logged.
  first_value: First finite value.
  best_value: Best finite value.
  best_step: Step of the best value, the earliest of ties.
  final_value: Last value during training, finite or not.
  final_step: Step of the final value.
  noise: Standard deviation of a smoothed train value; 0 for evals.
*/
with train as (
    select
        run_id,
        coalesce(train_stats.reward_key, 'loss') as log_key,
        'train' as source,
        train_stats.reward_key is not null as higher_is_better,
        coalesce(series.points, 0) as points,
        series.first_value,
        series.best_value,
        series.best_step,
        coalesce(non_finite_logs.has_died and train_stats.reward_key is null, false) as ends_in_nan,
        if(ends_in_nan, 'nan'::double, series.final_value) as final_value,
        if(ends_in_nan, train_stats.last_step, series.final_step) as final_step,
        coalesce(series.noise, 0) as noise,
        5 as claim
    from staging.train_stats
    left join staging.train_series as series using (run_id)
    left join staging.non_finite_logs using (run_id)
    where series.points > 0 or ends_in_nan
),

candidates as (
    select * exclude (ends_in_nan) from train

    union all by name

    select
        * exclude (tracking, metric),
        'eval' as source,
        0::double as noise,
        coalesce(tracking, if(log_key = 'eval_loss', 3, 4)) as claim
    from staging.eval_series
    anti join train using (run_id, log_key)
    where higher_is_better is not null or tracking is not null
),

ranked as (
    select
        *,
        row_number() over (
            partition by run_id order by claim, split != 'eval', higher_is_better is null, log_key
        ) = 1 as is_primary,
        count(*) over (partition by run_id, claim) > 1 as has_rival
    from candidates
)

select
    run_id,
    log_key,
    source,
    higher_is_better,
    is_primary,
    is_primary and claim <= 2 as is_tracked,
    is_primary and has_rival as primary_is_ambiguous,
    points,
    first_value,
    best_value,
    best_step,
    final_value,
    final_step,
    noise
from ranked
where higher_is_better is not null or is_primary
