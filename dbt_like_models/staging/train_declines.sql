/*
description: >-
  Runs whose train loss or reward gave back a quarter of its progress or more, and what the eval
  loss did meanwhile. One row per such run.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  loss_rise_ratio:
    default: 1.5
    description: How many times its earlier level a loss must reach to be a spike or a blow-up.
  min_loss_rise:
    default: 0.1
    description: The least rise in loss, in its own units, that can be a spike or a blow-up.
columns:
  is_far_above_best: The loss ends at loss_rise_ratio times its best or more.
  is_beyond_noise: The setback is over six times the noise.
  evals_rose_too: An eval loss ends 20% above its lowest from before; NULL if evals cannot tell.
  evals_stayed_up: That eval loss also lost half of its progress; NULL if evals cannot tell.
  evals_kept_gaining: An eval metric went on to its best after the decline began.
  evidence: A sentence with the numbers.
*/
with declined as (
    select
        shapes.*,
        declines.lasting_setback,
        declines.onset_step,
        declines.stretch_step,
        declines.stretch_points,
        declines.stretch_entries,
        declines.worst_cost
    from staging.series_shapes as shapes
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_metrics using (run_id)
    where
        log_key = run_metrics.train_key
        and shapes.entries >= $verdict_min_points
        and declines.lasting_setback > greatest(shapes.progress / 4, abs(shapes.best_cost) / 10)
),

-- Evals can speak only if there is one on each side of the rise.
eval_opinions as (
    select
        run_id,
        arg_max(evals.value, evals.log_index) as last_loss,
        min(evals.value) filter (evals.step < declined.stretch_step) as lowest_before,
        last_loss >= 1.2 * lowest_before as evals_rose_too,
        last_loss >= (arg_min(evals.value, evals.log_index) + lowest_before) / 2 as evals_stayed_up
    from evals
    inner join declined using (run_id)
    where
        declined.log_key = 'loss'
        and evals.metric = 'loss'
        and evals.step >= 0
        and not evals.is_post_training
    group by run_id, evals.log_key, declined.stretch_step
    having max(evals.step) >= declined.stretch_step
    qualify row_number() over (
        partition by run_id order by evals_rose_too desc, evals_stayed_up desc
    ) = 1
),

eval_gains as (
    select run_id, evals_gained_after_step as after_step
    from staging.run_progress
)

select
    run_id,
    log_key,
    sign,
    points,
    first_cost,
    best_cost,
    worst_cost,
    progress,
    lasting_setback,
    onset_step,
    stretch_step,
    stretch_points,
    stretch_entries,
    last_step,
    last_middle_cost >= $loss_rise_ratio * best_cost as is_far_above_best,
    lasting_setback > 6 * noise as is_beyond_noise,
    eval_opinions.evals_rose_too,
    eval_opinions.evals_stayed_up,
    coalesce(eval_gains.after_step >= onset_step, false) as evals_kept_gaining,
    format(
        'Smoothed {} went from {:.4g} at step {} to {:.4g} at the end; it began at {:.4g}.',
        log_key, sign * best_cost, best_step, sign * last_cost, sign * first_cost
    ) as evidence
from declined
left join eval_opinions using (run_id)
left join eval_gains using (run_id)
