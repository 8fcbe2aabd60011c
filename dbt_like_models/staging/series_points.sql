/*
description: >-
  Every plottable number, as logged and in long form; evals after training and entries with no
  step are left out. One row per run, log_index and log_key.
materialized: view
per_run: true
unique_key: [run_id, log_index, log_key]
columns:
  source:
    description: train or eval, by the table that holds the number.
    tests: [{accepted_values: [train, eval]}]
*/
with points as (
    select run_id, 'train' as source, 'loss' as log_key, log_index, step, epoch, loss as value
    from train_logs

    union all

    select run_id, 'train', 'learning_rate', log_index, step, epoch, learning_rate
    from train_logs

    union all

    select run_id, 'train', 'grad_norm', log_index, step, epoch, grad_norm
    from train_logs

    union all

    select run_id, 'train', log_key, log_index, step, epoch, value
    from train_metrics

    union all

    select run_id, 'eval', log_key, log_index, step, epoch, value
    from evals
    where not is_post_training
)

select run_id, source, log_key, log_index, step, epoch, value
from points
where step is not null and value is not null
