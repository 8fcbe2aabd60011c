/*
description: >-
  Where a run logged NaN, Infinity or a loss of 0.0. A tail is an unbroken stretch of these that
  lasts to the end of the log. One row per run that logged any.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  zero_drop_level:
    default: 0.01
    description: A loss that falls straight to 0 from this level did not get there by learning.
columns:
  bad_losses: Number of non-finite train losses.
  bad_gradients: Number of non-finite gradient norms.
  first_bad_step: First step with either.
  last_bad_step: Last step with either.
  nan_tail_step: Step at which the tail of non-finite losses starts.
  zero_tail: Entries in the tail of losses that are 0.0 or non-finite.
  zero_tail_step: Step at which that tail starts.
  gradient_tail: Entries in the tail of non-finite gradient norms.
  gradient_tail_step: Step at which that tail starts.
  eval_tail: Evals in the tail of non-finite eval losses.
  eval_tail_step: Step at which that tail starts.
  is_zero_genuine: A finite gradient or eval loss shows that the model was sound at a loss of 0.0.
  has_dropped_to_zero: The loss fell from its level straight to 0.0, and no eval bears that out.
  has_died: The weights turned non-finite and stayed so.
  ends_in_nan: The run has died, or its train loss ends non-finite all the same.
  death_step: First step that shows it.
  unsound_step: The step from which the logged loss is no true loss.
*/
with odd_entries as (
    select
        run_id,
        step,
        loss = 0 as is_zero,
        not isfinite(loss) as is_bad_loss,
        not isfinite(grad_norm) as is_bad_gradient,
        is_bad_loss and log_index > last_finite_loss_index as in_nan_tail,
        -- A reinforcement loss is often 0.0 by construction.
        (is_bad_loss or (loss = 0 and reward_key is null))
        and log_index > last_nonzero_loss_index as in_zero_tail,
        is_bad_gradient and log_index > last_finite_gradient_index as in_gradient_tail
    from train_logs
    inner join staging.train_stats using (run_id)
    inner join staging.run_objectives using (run_id)
    where loss = 0 or not isfinite(loss) or not isfinite(grad_norm)
),

train as (
    select
        run_id,
        count(*) filter (is_bad_loss) as bad_losses,
        count(*) filter (is_bad_gradient) as bad_gradients,
        min(step) filter (is_bad_loss or is_bad_gradient) as first_bad_step,
        max(step) filter (is_bad_loss or is_bad_gradient) as last_bad_step,
        count(*) filter (is_zero and not in_zero_tail) as earlier_zeros,
        count(*) filter (in_nan_tail) as nan_tail,
        min(step) filter (in_nan_tail) as nan_tail_step,
        count(*) filter (in_zero_tail) as zero_tail,
        min(step) filter (in_zero_tail) as zero_tail_step,
        count(*) filter (in_gradient_tail) as gradient_tail,
        min(step) filter (in_gradient_tail) as gradient_tail_step
    from odd_entries
    group by run_id
),

eval_losses as (
    select
        run_id,
        max(step) filter (isfinite(value)) as last_finite_step,
        arg_max(value, (log_index, log_key)) filter (isfinite(value)) as last_finite_loss,
        list_filter(
            list(distinct step) filter (not isfinite(value)),
            lambda bad_step: bad_step > coalesce(last_finite_step, -1)
        ) as tail_steps
    from evals
    where metric = 'loss' and step >= 0 and not is_post_training
    group by run_id
),

judged as (
    select
        run_id,
        train.* exclude (run_id),
        coalesce(len(eval_losses.tail_steps), 0) as eval_tail,
        list_min(eval_losses.tail_steps) as eval_tail_step,
        stats.last_live_gradient_index = stats.last_index as has_live_gradient,
        stats.last_live_gradient_index > stats.last_nonzero_loss_index
        or eval_losses.last_finite_step >= train.zero_tail_step as is_zero_genuine,
        -- Where many batches hold no label, zeros come and go, and a few at the end mean nothing.
        train.zero_tail > train.earlier_zeros
        and stats.last_nonzero_loss >= $zero_drop_level
        and not coalesce(
            eval_losses.last_finite_step >= train.zero_tail_step
            and eval_losses.last_finite_loss < $zero_drop_level,
            false
        ) as has_dropped_to_zero,
        -- One overflow in the last entry of a long stretch of zeros is only a skipped step.
        train.zero_tail > 0
        and train.gradient_tail >= least(train.zero_tail, 2)
        and coalesce(eval_losses.last_finite_step < train.gradient_tail_step, true)
            as gradients_show_nan,
        -- An eval loss that never was finite may be the fault of the eval set.
        list_max(eval_losses.tail_steps) >= train.zero_tail_step
        and (eval_losses.last_finite_step is not null or not has_live_gradient) as evals_show_nan,
        -- No later train entry shows that training survived.
        eval_tail > 0
        and eval_losses.last_finite_step is not null
        and (train.gradient_tail > 0 or coalesce(stats.last_step, -1) < eval_tail_step)
            as ends_on_nan_eval,
        coalesce(
            -- A loss can be NaN in the log alone, as when a mean is taken over no examples.
            (train.nan_tail > 0 and has_live_gradient is not true)
            or gradients_show_nan or evals_show_nan or ends_on_nan_eval,
            false
        ) as has_died,
        least(
            train.nan_tail_step,
            train.gradient_tail_step,
            if(is_zero_genuine and not has_dropped_to_zero, null, train.zero_tail_step),
            if(eval_losses.last_finite_step is null, null, eval_tail_step)
        ) as onset_step
    from train
    full join eval_losses using (run_id)
    left join staging.train_stats as stats using (run_id)
    where train.run_id is not null or len(eval_losses.tail_steps) > 0
)

select
    run_id,
    bad_losses,
    bad_gradients,
    first_bad_step,
    last_bad_step,
    nan_tail_step,
    zero_tail,
    zero_tail_step,
    gradient_tail,
    gradient_tail_step,
    eval_tail,
    eval_tail_step,
    coalesce(is_zero_genuine, false) as is_zero_genuine,
    coalesce(has_dropped_to_zero, false) as has_dropped_to_zero,
    has_died,
    has_died or coalesce(nan_tail > 0, false) as ends_in_nan,
    if(has_died, coalesce(onset_step, zero_tail_step), null) as death_step,
    coalesce(death_step, if(has_dropped_to_zero, zero_tail_step, null), nan_tail_step)
        as unsound_step
from judged
