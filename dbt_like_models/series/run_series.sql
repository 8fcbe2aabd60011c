/*
description: >-
  Every number logged during training, unsmoothed and in long form, for plotting in any tool. Evals
  after training and entries with no step are left out. One row per run, log_index and log_key.
schema: main
materialized: view
per_run: true
unique_key: [run_id, log_index, log_key]
columns:
  source:
    description: train or eval, by the table that holds the number.
    tests: [{accepted_values: [train, eval]}]
  value: The number as logged; NaN for a false zero.
  is_false_zero: >-
    The train loss was logged as 0.0, but is none. The Trainer logs a loss of NaN as 0.0, which
    would pass for the best of all. train_logs keeps the 0.0.
topic: curves
traps:
  - Filter on log_key, which is as logged. loss is the train loss, and eval_loss the eval loss.
  - A step can repeat, and runs log at different steps. The last value is arg_max(value, log_index).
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
),

marked as (
    select
        points.*,
        coalesce(log_key = 'loss' and value = 0 and step >= logs.unsound_step, false)
            as is_false_zero
    from points
    left join staging.non_finite_logs as logs using (run_id)
    where step is not null and value is not null
)

select
    run_id,
    runs.run_name,
    marked.source,
    marked.log_key,
    marked.log_index,
    marked.step,
    marked.epoch,
    case when marked.is_false_zero then 'nan'::double else marked.value end as value,
    marked.is_false_zero,
    run_labels.project
from marked
inner join runs using (run_id)
inner join staging.run_labels using (run_id)
