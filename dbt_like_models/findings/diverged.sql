/*
description: >-
  The run never recovered from one of three faults. Its weights turned to NaN. Or its loss or its
  gradient norm is not finite to the end, and nothing improved meanwhile. Or its train loss blew up
  and stayed up, and the evals do not disagree.
finding:
  name: diverged
  severity: failed
  priority: 30
  explains: [no_gradient, collapsed, ended_above_start, never_improved, not_learning,
    little_progress, flat_reward, stuck_score, worsening, zero_loss, non_finite_loss,
    non_finite_eval, far_from_best, skipped_steps, at_chance, suspect_level, absurd_loss]
per_run: true
vars:
  stalled_min_steps:
    default: 50
    description: >-
      Steps after which a run has failed if its gradients are all 0 or not finite, or its loss is
      blown up or still at chance.
  blow_up_ratio:
    default: 3.0
    description: A loss that reaches this many times its first value has blown up, however noisy.
  undone_share:
    default: 0.75
    description: A loss has also blown up if it lost this share of its progress, and evals agree.
*/
with non_finite_runs as (
    select
        logs.*,
        greatest(progress.last_step, logs.eval_tail_step) as last_step,
        coalesce(death_step, nan_tail_step, gradient_tail_step) as onset_step,
        gradient_tail >= $lasting_points
        and progress.last_step::double - gradient_tail_step >= $stalled_min_steps
            as skips_every_step,
        -- Some set-ups log NaN and train well all the same.
        coalesce(progress.last_gain_step >= onset_step, false) as kept_gaining
    from staging.non_finite_logs as logs
    left join staging.run_progress as progress using (run_id)
),

risen_losses as (
    select
        loss.*,
        onset_step,
        lasting_setback,
        worst_cost >= $blow_up_ratio * first_cost as blew_up,
        last_middle_cost >= $loss_rise_ratio * best_cost
        and lasting_setback > margin_from_best
        and (
            worst_cost >= $loss_rise_ratio * first_cost
            or (eval_loss_rose_too and lasting_setback >= $undone_share * progress)
        ) as undid_its_training,
        -- A log that ends a few entries into a rise may be in the middle of a spike.
        loss.last_step / 20 as twentieth_of_the_run,
        stretch_entries >= $lasting_points
        and stretch_steps >= least(twentieth_of_the_run, $stalled_min_steps) as stayed_up,
        eval_loss_stayed_up is false or coalesce(last_eval_gain_step >= onset_step, false)
            as evals_disagree
    from staging.series_changes as loss
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_progress using (run_id)
    where log_key = 'loss' and sign = 1 and best_cost >= 0 and entries >= $verdict_min_points
)

select
    run_id,
    onset_step as first_step,
    last_step,
    'The run did not recover: ' || concat_ws(
        '; ',
        case
            when nan_tail_step is not null then 'its last train loss is not finite'
            when zero_tail > 0
                then 'train loss reads 0.0' || coalesce(' from step ' || zero_tail_step, '')
        end,
        format('the gradient norm is not finite from step {}', gradient_tail_step),
        format('eval loss is not finite from step {}', eval_tail_step)
    ) || '.' as evidence
from non_finite_runs
where has_died or ((ends_in_nan or skips_every_step) and not kept_gaining)

union all

select
    run_id,
    onset_step,
    last_step,
    format(
        'Smoothed loss went from {:.4g} at step {} to {:.4g} at the end; it began at {:.4g}.',
        best_cost, best_step, last_cost, first_cost
    )
from risen_losses
where
    lasting_setback >= $min_loss_rise
    and (blew_up or undid_its_training)
    and stayed_up
    and not evals_disagree
