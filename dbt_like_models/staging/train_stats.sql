/*
description: Landmarks of the train log. One row per run with a train entry.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  last_index: log_index of the last train entry.
  last_step: Highest step of a train entry.
  last_finite_loss_index: log_index of the last finite loss; -1 without one.
  last_nonzero_loss_index: log_index of the last finite loss other than 0; -1 without one.
  last_finite_gradient_index: log_index of the last finite grad_norm; -1 without one.
  last_live_gradient_index: log_index of the last finite grad_norm above 0; -1 without one.
  learning_rates: Number of learning rates logged.
  peak_learning_rate: Highest finite learning rate.
  last_learning_step: Highest step with a learning rate other than 0.
  mean_loss: Mean logged loss after step 1, in single precision.
  reward_key: The reward that a reinforcement run is judged by; NULL for other runs.
*/
with entries as (
    select
        run_id,
        max(log_index) as last_index,
        max(step) as last_step,
        max(if(isfinite(loss), log_index, -1)) as last_finite_loss_index,
        max(if(isfinite(loss) and loss != 0, log_index, -1)) as last_nonzero_loss_index,
        max(if(isfinite(grad_norm), log_index, -1)) as last_finite_gradient_index,
        max(if(isfinite(grad_norm) and grad_norm > 0, log_index, -1)) as last_live_gradient_index,
        count(learning_rate) as learning_rates,
        max(if(isfinite(learning_rate), learning_rate, null)) as peak_learning_rate,
        max(if(learning_rate != 0, step, null)) as last_learning_step,
        -- The cast drops the digits that depend on the order of summation.
        avg(if(step > 1 and abs(loss) < 1e30, loss, null))::float as mean_loss
    from train_logs
    group by run_id
),

rewards as (
    select
        run_id,
        -- In order of preference.
        arg_min(
            log_key, list_position(['reward', 'objective/rlhf_reward', 'objective/scores'], log_key)
        ) as reward_key
    from train_metrics
    where log_key in ('reward', 'objective/rlhf_reward', 'objective/scores')
    group by run_id
)

select
    entries.*,
    rewards.reward_key
from entries
left join rewards using (run_id)
