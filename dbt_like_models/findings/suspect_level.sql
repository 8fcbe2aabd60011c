/*
description: >-
  The run may have learned nothing, though that is not proven. Its loss stays near that of a guess,
  or its accuracy near that of a guess or of one class. Or its loss is in the thousands, or its
  gradient norm in the millions, and no score gained.
finding:
  name: suspect_level
  severity: warning
  priority: 41
  explains: [little_progress]
  thresholds: [chance_margin, guess_margin, least_skill, summed_loss_fall, huge_loss]
per_run: true
*/
with doubts as (
    select run_id, levels_in_words as evidence
    from staging.chance_levels
    where is_near_chance and not is_cleared and not is_too_early

    union all

    select
        run_id,
        format(
            'Noise aside, accuracy got no higher than {:.3g}%, little more than a guess among {}.',
            100 * accuracy, choices
        )
    from staging.chance_levels
    where
        not (is_near_chance or is_assumed or is_still_learning)
        and if(
            task = 'language',
            -- Always giving the commonest token is right about once in twenty. Where the loss is
            -- low, the accuracy is that of whole answers.
            accuracy < 2 * $guess_margin and lowest_loss > chance_loss / 2,
            accuracy is not null and not beats_a_guess
        )

    union all

    select
        run_id,
        format(
            'Accuracy is {:.4g} and {}, as when a model always gives one class.',
            accuracy,
            coalesce(format('{} is {:.4g}', f1_key, f1), format('the loss {:.4g}', last_loss))
        )
    from staging.constant_answers
    where
        (never_moved and loss_is_the_shares and not has_an_f1)
        or (f1_key is not null and (never_moved or loss_is_no_lower))

    union all

    select
        run_id,
        if(
            has_huge_loss,
            format('Noise aside, the loss got no lower than {:.4g}', lowest_loss),
            format('The gradient norm is mostly over {:.4g}', $huge_gradient_norm::double)
        ) || ', and no score shows that the model learned.'
    from staging.run_progress
    inner join staging.run_tasks using (run_id)
    where
        (has_huge_loss or has_huge_gradients)
        and not score_has_gained_much
        and not (is_regression and has_learned)
)

select run_id, 0 as first_step, last_step, evidence
from doubts
inner join staging.run_progress using (run_id)
where is_past_warm_up
