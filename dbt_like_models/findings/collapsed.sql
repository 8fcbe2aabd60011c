/*
description: >-
  The score or the reward lost much of its best, and ends no better than it began or near its floor.
  That holds even if it never gained, and however low it began. An error rate is measured by what it
  got right. In an unfinished run, one bad eval is not enough.
finding:
  name: collapsed
  severity: failed
  priority: 40
  explains: [ended_above_start, worsening, far_from_best, overfit, flat_reward, not_learning,
    little_progress, at_chance, suspect_level, absurd_loss]
per_run: true
vars:
  collapse_margin:
    default: 0.3
    description: The share of its best that a score must lose to have collapsed.
  floor_share:
    default: 0.25
    description: A score is near its floor under this share of its best, or of its scale.
*/
with declined as (
    select
        series.*,
        declines.onset_step,
        -- What the model had at its best. A WER of 4 that doubles still gets 92 in 100 right.
        case
            when kind = 'error_rate' and sign = 1 then ceiling - best_cost
            -- A cost such as MSE has no scale. By default it must end at 2.5 times its best.
            when kind = 'cost' then 2 * abs(last_cost)
            else greatest(abs(best_cost), abs(last_cost))
        end as worth,
        setback >= $collapse_margin * worth as lost_much,
        -- Chance is often far above 0, so a fall to it can look small beside the best.
        kind = 'rate' and progress >= $collapse_margin / 2 * ceiling as gained_much,
        progress > greatest(margin_from_best, $flat_margin * abs(first_cost)) as made_progress,
        -- An error rate under 1 may be a percentage, unless it ends on the 1 of an empty answer.
        -- A reward has a floor only if it is not negative.
        case kind
            when 'error_rate' then ceiling = 100 or last_cost between 1 - $floor_margin and 1
            when 'gain' then last_cost <= 0
            else kind = 'rate'
        end as has_a_floor,
        worth >= $floor_share * ceiling as was_above_its_floor,
        -- A model may have learned before its first eval, and then shows no progress to give back.
        has_a_floor and recent_cost - best_cost > greatest(
            margin_from_best, if(was_above_its_floor, $collapse_margin, 1 - $floor_share) * worth
        ) as fell_from_its_start,
        -- A score that was good for a while has nothing left near its floor, wherever it began.
        last_cost >= first_cost
        or (has_a_floor and good_points > 1 and setback >= (1 - $floor_share) * worth)
            as has_nothing_left,
        -- An error rate near 1 may as well be a percentage, of a model that is nearly perfect.
        kind != 'error_rate' or was_above_its_floor as is_on_a_known_scale,
        -- One bad point at the end of a run that goes on may be a passing dip.
        stretch_points > 1 or (source = 'eval' and not facts.is_censored) as is_for_good,
        source = 'train' and coalesce(last_eval_gain_step >= onset_step, false)
            as evals_kept_gaining
    from staging.series_changes as series
    inner join staging.declines using (run_id, log_key)
    inner join staging.run_facts as facts using (run_id)
    left join staging.run_progress using (run_id)
    where is_score or (is_train_series and log_key != 'loss')
)

select
    declined.run_id,
    onset_step as first_step,
    declined.last_step,
    format(
        '{} began at {:.4g}, had its best of {:.4g} at step {}, and ends at {:.4g}{}.',
        declined.log_key, sign * first_cost, sign * best_cost, best_step, sign * last_cost + 0,
        coalesce(format(', as KL went from {:.3g} to {:.3g}', kl.early_value, kl.late_value), '')
    ) as evidence
from declined
left join staging.run_signals as kl on declined.run_id = kl.run_id and kl.signal = 'KL'
where
    (made_progress and (lost_much or gained_much) or fell_from_its_start)
    and has_nothing_left
    and is_on_a_known_scale
    and is_for_good
    and not evals_kept_gaining
