/*
description: >-
  Direction, first, best and final value of each eval metric during training. One row per run and
  eval log_key that could measure quality.
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  higher_is_better: Which way is better; NULL where nothing says.
  tracking: >-
    1 where metric_for_best_model names this key, 2 where its value is best_metric, else NULL.
  points: Number of finite values.
  first_value: First finite value.
  best_value: Best finite value.
  best_step: Step of the best value, the earliest of ties.
  worst_value: Worst finite value.
  final_value: Last value during training, finite or not.
  final_step: Step of the final value.
*/
with points as (
    select
        run_id,
        log_key,
        evals.log_index,
        evals.step,
        evals.value,
        if(isfinite(evals.value), evals.value, null) as finite_value,
        -- Some trainers round the log to 8 decimals, but not best_metric.
        abs(evals.value - run_facts.best_metric) <= 1e-8
        and evals.step = coalesce(run_facts.trainer_best_step, evals.step) as is_trainer_best
    from evals
    inner join staging.metric_names using (run_id, log_key)
    inner join staging.run_facts using (run_id)
    where evals.step >= 0 and not evals.is_post_training and not metric_names.is_bookkeeping
),

extremes as (
    select
        run_id,
        log_key,
        count(finite_value) as points,
        min(finite_value) as lowest,
        max(finite_value) as highest,
        arg_min(finite_value, log_index) as first_value,
        arg_max(value, log_index) as final_value,
        arg_max(step, log_index) as final_step,
        bool_or(is_trainer_best) as holds_trainer_best
    from points
    group by run_id, log_key
),

directed as (
    select
        extremes.*,
        metric_names.split,
        metric_names.metric,
        case
            when log_key = run_facts.tracked_key then 1
            when extremes.holds_trainer_best then 2
        end as tracking,
        nullif(sign(run_facts.best_metric - (extremes.lowest / 2 + extremes.highest / 2)), 0) > 0
            as best_lies_high,
        case
            when metric_names.higher_is_better is not null then metric_names.higher_is_better
            when tracking = 2 and run_facts.tracked_key is not null then null
            when tracking is null then null
            when run_facts.greater_is_better is not null then run_facts.greater_is_better
            when extremes.lowest < extremes.highest then best_lies_high
        end as is_rising,
        case is_rising when true then extremes.highest when false then extremes.lowest end
            as best_value,
        case is_rising when true then extremes.lowest when false then extremes.highest end
            as worst_value
    from extremes
    inner join staging.metric_names using (run_id, log_key)
    inner join staging.run_facts using (run_id)
),

best_steps as (
    select
        run_id,
        log_key,
        arg_min(points.step, points.log_index) as best_step
    from points
    inner join directed using (run_id, log_key)
    where points.value = directed.best_value
    group by run_id, log_key
)

select
    run_id,
    log_key,
    directed.split,
    directed.metric,
    directed.is_rising as higher_is_better,
    directed.tracking,
    directed.points,
    directed.first_value,
    directed.best_value,
    best_steps.best_step,
    directed.worst_value,
    directed.final_value,
    directed.final_step
from directed
left join best_steps using (run_id, log_key)
