/*
description: The task's score or the reward made real progress, then gave all of it back.
finding:
  name: collapsed
  severity: failed
  priority: 40
  explains: [ended_above_start, worsening, far_from_best, overfit, flat_reward, not_learning,
    little_progress, at_chance]
per_run: true
vars:
  collapse_margin:
    default: 0.3
    description: The share of its best that a score must lose to have collapsed.
*/
with declined as (
    select
        shapes.*,
        declines.onset_step,
        declines.good_points,
        -- One bad point at the end of a run that goes on may be a passing dip.
        declines.stretch_points >= 2 or (source = 'eval' and not facts.is_censored)
            as is_for_good,
        source = 'train' and coalesce(run_progress.evals_gained_after_step >= onset_step, false)
            as evals_kept_gaining,
        -- What the model had at its best. A WER of 4 that doubles still gets 92 in 100 right.
        case
            when kind = 'error_rate' and sign = 1 then ceiling - best_cost
            -- A cost such as MSE has no scale. By default it must end at 2.5 times its best.
            when kind = 'cost' then 2 * abs(last_cost)
            else greatest(abs(best_cost), abs(last_cost))
        end as worth
    from staging.series_shapes as shapes
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_metrics as metrics using (run_id)
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_objectives using (run_id)
    left join staging.run_progress using (run_id)
    where log_key in (metrics.score_key, run_objectives.reward_key)
),

scores as (
    select
        *,
        progress > greatest(4 * wary_noise, $flat_margin * abs(first_cost)) as made_progress,
        -- A score that is back on its floor may sit a hair above where it began. One that held its
        -- gain for a while has given it all back even if a twentieth is left.
        last_cost >= first_cost - if(good_points >= 2, progress / 20, 0) as is_back_at_start,
        -- An error rate near 1 may as well be a percentage, of a model that is nearly perfect.
        kind != 'error_rate' or worth >= 0.3 * ceiling as is_on_a_known_scale,
        setback >= $collapse_margin * worth as lost_much,
        -- Chance is often far above 0, so a fall to it can look small beside the best.
        sign = -1 and progress >= $collapse_margin / 2 * coalesce(ceiling, worth) as gained_much,
        -- A model may have learned before its first eval, and then shows no progress to give back.
        -- An error rate under 1 may be a percentage, unless it ends on the 1 of an empty answer.
        worth >= ceiling / 5
        and (kind = 'rate' or ceiling = 100 or abs(last_cost - 1) < 0.05)
        and recent_cost - best_cost >= greatest(4 / 3 * $collapse_margin * worth, 4 * wary_noise)
            as fell_from_a_good_start
    from declined
),

kl as (
    select run_id, early_value, late_value
    from staging.run_signals
    where signal = 'KL'
)

select
    run_id,
    onset_step as first_step,
    scores.last_step,
    format(
        '{} began at {:.4g}, had its best of {:.4g} at step {}, and ends at {:.4g}{}.',
        scores.log_key, sign * first_cost, sign * best_cost, best_step, sign * last_cost + 0,
        coalesce(format(', as KL went from {:.3g} to {:.3g}', kl.early_value, kl.late_value), '')
    ) as evidence
from scores
left join kl using (run_id)
where
    (made_progress and (lost_much or gained_much) or fell_from_a_good_start)
    and is_back_at_start
    and is_on_a_known_scale
    and is_for_good
    and not evals_kept_gaining
