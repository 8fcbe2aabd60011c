/*
description: The task's score or the reward made real progress, then gave all of it back.
finding:
  name: collapsed
  severity: failed
  priority: 40
  explains: [ended_above_start, worsening, far_from_best, overfit, flat_reward, not_learning,
    little_progress]
per_run: true
vars:
  collapse_margin:
    default: 0.3
    description: The share of its best that a score must lose to have collapsed.
*/
with scores as (
    select
        shapes.*,
        declines.onset_step,
        progress > greatest(4 * wary_noise, $flat_margin * abs(first_cost)) as made_progress,
        -- A score that is back on its floor may sit a hair above where it began. One that held its
        -- gain for a while has given it all back even if a twentieth is left.
        last_cost >= first_cost - if(declines.good_points >= 2, progress / 20, 0)
            as is_back_at_start,
        -- A WER that goes from 4 to 6 is still a working model, and one from 40 to 100 is none.
        setback >= $collapse_margin * case
            when kind = 'error_rate' and sign = 1 then greatest(ceiling - best_cost, ceiling / 2)
            when kind = 'cost' then 2 * abs(last_cost)
            else greatest(abs(best_cost), abs(last_cost))
        end as is_ruined,
        -- One bad point at the end of a run that goes on may be a passing dip.
        declines.stretch_points >= 2 or (source = 'eval' and facts.status != 'unfinished')
            as is_for_good
    from staging.series_shapes as shapes
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_metrics as metrics using (run_id)
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_objectives using (run_id)
    where log_key in (metrics.score_key, run_objectives.reward_key)
),

kl as (
    select run_id, early_value, late_value
    from staging.run_signals
    where signal = 'KL'
)

select
    run_id,
    onset_step as first_step,
    last_step,
    format(
        '{} went from {:.4g} to {:.4g} at step {}, then back to {:.4g}{}.',
        scores.log_key, sign * first_cost, sign * best_cost, best_step, sign * last_cost + 0,
        coalesce(format(', as KL went from {:.3g} to {:.3g}', kl.early_value, kl.late_value), '')
    ) as evidence
from scores
left join kl using (run_id)
where made_progress and is_back_at_start and is_ruined and is_for_good
