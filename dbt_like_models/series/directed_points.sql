/*
description: >-
  The points of every series that has a direction: evals during training, and the blocks of the
  smoothed train series. One row per run, log_key and log_index.
materialized: view
per_run: true
unique_key: [run_id, log_key, log_index]
columns:
  source: eval or train.
  sign: 1 where lower is better, and -1 where higher is.
  first_step: Step of the first entry in the block; for an eval, its own.
  entries: Number of entries in the block; 1 for an eval.
  spread: Distance from the block's lowest entry to its highest; 0 for an eval.
  cost: The value times sign, so that lower always wins; NULL if the value is not finite.
  middle_cost: >-
    The cost of a block's median for the loss, which ignores one bad batch. For other series it is
    cost, since the median of a reward is often just 0.
*/
with points as (
    select
        run_id,
        log_key,
        'eval' as source,
        eval_series.higher_is_better,
        evals.log_index,
        evals.step as first_step,
        evals.step,
        1 as entries,
        0::double as spread,
        evals.value,
        evals.value as middle
    from evals
    inner join staging.eval_series using (run_id, log_key)
    where evals.step >= 0 and not evals.is_post_training

    union all

    select
        run_id,
        log_key,
        'train' as source,
        metric_names.higher_is_better,
        blocks.log_index,
        blocks.first_step,
        blocks.step,
        blocks.points as entries,
        blocks.peak - blocks.trough as spread,
        blocks.value,
        case when log_key = 'loss' then blocks.middle else blocks.value end as middle
    from staging.train_blocks as blocks
    inner join staging.metric_names using (run_id, log_key)
)

select
    * exclude (higher_is_better, middle),
    case when higher_is_better then -1 else 1 end as sign,
    case when isfinite(value) then sign * value end as cost,
    case when isfinite(value) then sign * middle end as middle_cost
from points
where higher_is_better is not null
