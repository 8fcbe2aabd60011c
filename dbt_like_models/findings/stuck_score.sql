/*
description: >-
  The score never leaves its floor, such as WER 1 or F1 0. Or it never changes, and is not perfect.
finding: {name: stuck_score, severity: warning, priority: 28}
per_run: true
vars:
  floor_margin:
    default: 0.025
    description: A score that never gets more than this share of its scale right is on its floor.
  stuck_min_evals:
    default: 3
    description: >-
      Evals that a score must stay put for, unless the run has ended with it on its floor.
  small_eval_set:
    default: 30
    description: An eval set of fewer examples is too coarse for its score to be called stuck.
*/
with scores as (
    select
        shapes.*,
        eval_series.is_constant,
        -- An empty transcript has an error rate of exactly 1, or 100. A rate that improves to near
        -- 1, or is well above it, is more likely a percentage.
        sign = -1
        or ceiling = 100
        or best_cost = 1
        or greatest(abs(share_right), progress) < $floor_margin as has_a_sure_scale,
        coalesce(share_right <= $floor_margin and has_a_sure_scale, false) as is_on_its_floor,
        coalesce(best_cost = if(sign = 1, 0, -ceiling), false) as is_perfect,
        -- A score over a handful of examples can stay put while the model improves.
        coalesce(eval_series.examples < $small_eval_set, false) as is_coarse,
        shapes.points >= $stuck_min_evals as has_lasted,
        not facts.is_censored as has_ended,
        facts.is_censored and is_improving as is_still_learning
    from staging.series_changes as shapes
    inner join staging.eval_series using (run_id, log_key)
    inner join staging.run_facts as facts using (run_id)
    where is_score and last_step > 0
)

select
    run_id,
    0 as first_step,
    last_step,
    format(
        '{} is {}{:.4g} at {}{}.',
        log_key, if(is_constant or points = 1, '', 'no better than '), sign * best_cost + 0,
        if(points = 1, 'its one eval', format('all {} evals', points)),
        if(is_on_its_floor, ', on or near its floor', ', as when a model always gives one answer')
    ) as evidence
from scores
where
    (is_on_its_floor and (has_lasted or has_ended) and not is_still_learning)
    or (is_constant and has_lasted and not is_perfect and not is_coarse)
