/*
description: The run turned to NaN, skipped every step, or blew up, and never recovered.
finding:
  name: diverged
  severity: failed
  priority: 30
  explains: [no_gradient, collapsed, ended_above_start, never_improved, not_learning,
    little_progress, flat_reward, stuck_score, worsening, zero_loss, non_finite_loss,
    non_finite_eval, far_from_best, skipped_steps, at_chance]
per_run: true
vars:
  stalled_min_steps:
    default: 50
    description: Steps of only non-finite gradients, or of none, after which a run has failed.
*/
-- Some set-ups log a NaN gradient norm and train well all the same.
with still_learning as (
    select run_id
    from staging.directed_points as points
    inner join staging.series_shapes as shapes using (run_id, log_key)
    inner join staging.non_finite_logs as logs using (run_id)
    inner join staging.run_metrics using (run_id)
    where
        log_key = run_metrics.train_key
        and (points.first_step <= logs.gradient_tail_step or points.cost = shapes.first_cost)
    group by run_id, shapes.late_cost, shapes.noise
    having
        arg_max(points.cost, points.log_index) - shapes.late_cost
        > greatest(4 * shapes.noise, 0.05 * abs(shapes.late_cost))
),

non_finite_runs as (
    select
        logs.*,
        greatest(train_stats.last_step, logs.eval_tail_step) as last_step,
        logs.gradient_tail >= 3
        and train_stats.last_step::double - logs.gradient_tail_step >= $stalled_min_steps
        and still_learning.run_id is null as skips_every_step,
        coalesce(progress.evals_gained_after_step >= logs.gradient_tail_step, false)
            as evals_kept_gaining
    from staging.non_finite_logs as logs
    left join staging.train_stats using (run_id)
    left join staging.run_progress as progress using (run_id)
    left join still_learning using (run_id)
),

risen_losses as (
    select
        *,
        lasting_setback >= greatest($min_loss_rise, progress / 2) as lost_half_its_progress,
        worst_cost >= 3 * first_cost as tripled,
        is_far_above_best and is_beyond_noise and (
            worst_cost >= $loss_rise_ratio * first_cost
            or coalesce(evals_rose_too, false) and lasting_setback >= 0.8 * progress
        ) as undid_its_training,
        -- A log that ends a few entries into a rise may be in the middle of a spike.
        stretch_entries >= if(evals_rose_too or tripled, 3, 5)
        and last_step - stretch_step >= least(0.05 * last_step, 100) as stayed_up,
        (evals_rose_too and evals_stayed_up) is false or evals_kept_gaining as evals_disagree
    from staging.train_declines
    where log_key = 'loss' and sign = 1 and best_cost >= 0
)

select
    run_id,
    coalesce(death_step, gradient_tail_step) as first_step,
    last_step,
    'The run did not recover: ' || concat_ws(
        '; ',
        case
            when nan_tail > 0 then 'its last train loss is not finite'
            when zero_tail > 0
                then 'train loss reads 0.0' || coalesce(' from step ' || zero_tail_step, '')
        end,
        format('the gradient norm is not finite from step {}', gradient_tail_step),
        format('eval loss is not finite from step {}', eval_tail_step)
    ) || '.' as evidence
from non_finite_runs
where has_died or (skips_every_step and not evals_kept_gaining)

union all

select run_id, onset_step, last_step, evidence
from risen_losses
where
    lost_half_its_progress and (tripled or undid_its_training) and stayed_up and not evals_disagree
