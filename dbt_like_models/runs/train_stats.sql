/*
description: Landmarks of the train log. One row per run with a train entry.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  huge_gradient_norm:
    default: 1000000.0
    description: The gradient norm from which a run is suspect, if most of its norms are as high.
columns:
  last_index: log_index of the last train entry.
  last_step: Highest step of a train entry.
  last_finite_loss_index: log_index of the last finite loss; -1 without one.
  last_nonzero_loss_index: log_index of the last finite loss other than 0; -1 without one.
  last_finite_gradient_index: log_index of the last finite grad_norm; -1 without one.
  last_live_gradient_index: log_index of the last finite grad_norm above 0; -1 without one.
  first_digest: Hash of the first train entry.
  last_digest: Hash of the last train entry; of the state's last, if it has any.
  learning_rates: Number of learning rates logged, as learning_rate or lr.
  peak_learning_rate: Highest finite learning rate.
  last_learning_step: Highest step with a learning rate other than 0.
  zero_rate_step: The first step after that with a learning rate of 0.
  zero_rate_tail: Number of such steps.
  mean_loss: Mean logged loss after step 1, in single precision.
  losses: Number of losses logged.
  opening_loss: The first finite loss.
  lowest_loss: The lowest loss.
  highest_loss: The highest loss; NaN if any is.
  last_nonzero_loss: The last finite loss other than 0.
  gradient_norms: Number of gradient norms logged.
  huge_gradient_norms: Number of them that are finite, and at least huge_gradient_norm.
  highest_gradient_norm: The highest gradient norm; NaN if any is.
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
        arg_min(hash(log_index, step, loss, learning_rate, grad_norm), log_index) as first_digest,
        arg_max(
            hash(log_index, step, loss, learning_rate, grad_norm),
            case when source = 'state' then log_index else -1 / (log_index + 1) end
        ) as last_digest,
        count(loss) as losses,
        arg_min(if(isfinite(loss), loss, null), log_index) as opening_loss,
        min(loss) as lowest_loss,
        max(loss) as highest_loss,
        arg_max(if(isfinite(loss) and loss != 0, loss, null), log_index) as last_nonzero_loss,
        count(grad_norm) as gradient_norms,
        count_if(isfinite(grad_norm) and grad_norm >= $huge_gradient_norm)::bigint
            as huge_gradient_norms,
        max(grad_norm) as highest_gradient_norm,
        -- The cast drops the digits that depend on the order of summation.
        avg(if(step > 1 and abs(loss) < 1e30, loss, null))::float as mean_loss
    from train_logs
    group by run_id
),

-- PPO trainers call it lr.
logged_rates as (
    select run_id, step, learning_rate from train_logs
    where learning_rate is not null
    union all
    select run_id, step, value from train_metrics
    where log_key = 'lr'
),

rates as (
    select
        run_id,
        count(*) as learning_rates,
        max(if(isfinite(learning_rate), learning_rate, null)) as peak_learning_rate,
        max(if(learning_rate != 0, step, null)) as last_learning_step,
        list_filter(
            list(step) filter (learning_rate = 0), lambda zero: zero > last_learning_step
        ) as zero_rate_steps
    from logged_rates
    group by run_id
)

select
    entries.*,
    coalesce(rates.learning_rates, 0) as learning_rates,
    rates.peak_learning_rate,
    rates.last_learning_step,
    list_min(rates.zero_rate_steps) as zero_rate_step,
    len(rates.zero_rate_steps) as zero_rate_tail
from entries
left join rates using (run_id)
