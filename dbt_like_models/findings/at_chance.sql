/*
description: >-
  The loss stays at about that of a guess, ln k for k classes or tokens, and no accuracy beats a
  guess. Or a classifier's accuracy and F1 are exactly those of always giving one class. An
  unfinished run whose loss is still improving is spared.
finding:
  name: at_chance
  severity: failed
  priority: 49
  explains: [suspect_level, little_progress, stuck_score, flat_reward]
  keeps_best: true
  thresholds: [guess_margin, patience_steps]
per_run: true
*/
with runs_that_had_time as (
    select run_id, last_step, score_has_gained_much from staging.run_progress
    where has_had_time and last_step >= $stalled_min_steps
),

levels as (
    select
        *,
        -- A scaled loss may lie near ln k by accident, but will not begin and end right on it.
        not may_be_scaled
        or greatest(abs(first_loss - chance_loss), abs(lowest_loss - chance_loss))
        <= $chance_margin * chance_loss as is_unscaled,
        -- Another loss than the usual one may end at or above ln k, so the accuracy must agree.
        (is_at_chance and (began_at_chance or accuracy is not null))
        or (lowest_loss > chance_loss and accuracy is not null and (task = 'language') is not true)
            as is_no_better_than_chance
    from staging.chance_levels
)

select run_id, 0 as first_step, last_step, levels_in_words as evidence
from levels
inner join runs_that_had_time using (run_id)
where
    is_no_better_than_chance
    and is_unscaled
    and not (is_assumed or beats_a_guess or is_still_learning)

union all

select
    run_id,
    0,
    last_step,
    format(
        'Accuracy is {:.4g} and {} is {:.4g}, exactly as when a model always gives one class.',
        accuracy, f1_key, f1
    )
from staging.constant_answers
inner join runs_that_had_time using (run_id)
where f1_key is not null and loss_is_no_lower and not score_has_gained_much
