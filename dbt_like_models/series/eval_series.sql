/*
description: >-
  The direction of each eval metric during training, and whether the Trainer tracked it. One row per
  run and eval log_key that could measure quality.
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  higher_is_better: Which way is better; NULL where nothing says.
  tracking: >-
    1 where metric_for_best_model names this key, 2 where its value is best_metric, else NULL.
  points: Number of finite values.
  is_constant: It was measured at two steps or more, and every value is the same.
  final_value: Last value during training, finite or not.
  final_step: Step of the final value.
  nan_tail_step: First step after the last finite value; NULL if the series ends on one.
  examples: Size of the set that it was measured on, going by its runtime and speed.
*/
with points as (
    select
        run_id,
        log_key,
        evals.dataset,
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
    where
        evals.step >= 0
        and not evals.is_post_training
        and metric_names.source = 'eval'
        and not metric_names.is_bookkeeping
),

extremes as (
    select
        run_id,
        log_key,
        arg_max_null(dataset, log_index) as dataset,
        count(finite_value) as points,
        min(finite_value) as lowest,
        max(finite_value) as highest,
        coalesce(lowest = max(value) and min(step) < max(step), false) as is_constant,
        arg_max(value, log_index) as final_value,
        arg_max(step, log_index) as final_step,
        max(step) filter (finite_value is not null) as last_finite_step,
        list_min(list_filter(
            list(step) filter (finite_value is null), lambda bad_step: bad_step > last_finite_step
        )) as nan_tail_step,
        bool_or(is_trainer_best) as holds_trainer_best
    from points
    group by run_id, log_key
),

eval_sets as (
    select
        run_id,
        split,
        dataset,
        round(
            arg_max(value, log_index) filter (metric = 'runtime')
            * arg_max(value, log_index) filter (metric = 'samples_per_second')
        ) as examples
    from evals
    where metric in ('runtime', 'samples_per_second') and not is_post_training
    group by run_id, split, dataset
    having examples between 1 and 1e12
),

opinions as (
    select
        extremes.*,
        metric_names.split,
        metric_names.metric,
        metric_names.higher_is_better as name_says_higher,
        metric_names.is_direction_unsure,
        metric_names.is_qualified,
        case
            when log_key = run_facts.tracked_key then 1
            when extremes.holds_trainer_best then 2
        end as tracking,
        nullif(sign(run_facts.best_metric - (extremes.lowest / 2 + extremes.highest / 2)), 0) > 0
            as best_lies_high,
        case
            when tracking is null then null
            -- This key only happens to hold the same value as the one that was tracked.
            when tracking = 2 and run_facts.tracked_key is not null then null
            when run_facts.greater_is_better is not null then run_facts.greater_is_better
            when extremes.lowest < extremes.highest then best_lies_high
        end as trainer_says_higher
    from extremes
    inner join staging.metric_names using (run_id, log_key)
    inner join staging.run_facts using (run_id)
)

select
    opinions.run_id,
    log_key,
    opinions.split,
    metric,
    if(
        -- The Trainer maximises by default, so only a user's choice makes it minimise a score.
        is_direction_unsure or (is_qualified and not trainer_says_higher),
        coalesce(trainer_says_higher, name_says_higher),
        coalesce(name_says_higher, trainer_says_higher)
    ) as higher_is_better,
    tracking,
    points,
    is_constant,
    final_value,
    final_step,
    nan_tail_step,
    eval_sets.examples
from opinions
left join eval_sets
    on
        opinions.run_id = eval_sets.run_id
        and opinions.split is not distinct from eval_sets.split
        and opinions.dataset is not distinct from eval_sets.dataset
