/*
description: >-
  A run's loss and accuracy beside those of a guess. Among k equally likely classes or tokens, a
  guess has a loss of ln k and an accuracy of 1 in k. One row per run with a loss for which k is
  known or can be presumed.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  chance_margin:
    default: 0.02
    description: >-
      A loss within this share of ln k is at chance. Above ln k = 2 the share is multiplied by half
      of ln k, which makes it 11% for 50,000 tokens.
  guess_margin:
    default: 0.05
    description: An accuracy beats a guess if it is higher by this share of its scale.
  least_skill:
    default: 0.2
    description: >-
      An accuracy clears a loss that is near chance if it is this share of the way from a guess to
      perfect.
  summed_loss_fall:
    default: 10.0
    description: >-
      A loss over four times ln k is taken for a sum over tokens, unless it rose from its start or
      fell by this factor, as one that exploded does.
columns:
  choices: k, the number of classes or tokens.
  is_assumed: Only the first loss suggests that the task is such a choice.
  chance_loss: ln k.
  first_loss: The first eval loss, or else the first train loss.
  lowest_loss: The lowest level that the train loss or the eval loss clearly reached.
  accuracy: The best level that an accuracy clearly reached, from 0 to 1.
  is_still_learning: The run is unfinished, and a loss is improving.
  may_be_scaled: It has only a train loss, which may be multiplied by the accumulation steps.
  began_at_chance: The first loss was not far above ln k.
  is_at_chance: The lowest loss is within chance_margin of ln k.
  is_near_chance: >-
    It is at chance or above, and looks neither summed nor scaled. Where k and the scale are known,
    twice the margin under ln k is near too.
  beats_a_guess: >-
    The accuracy is above that of a guess. With no accuracy, the score gained much, or is high.
  is_cleared: It beats a guess, and any accuracy does so by least_skill.
  is_too_early: It is near chance, but warming up, or still learning early in a long run.
  levels_in_words: A sentence with these levels, for the rules about chance.
*/
with accuracies as (
    select run_id, arg_min(-sure_cost / ceiling, (source, not is_score, log_key)) as accuracy
    from staging.series_changes
    -- An eval before the first step says nothing of the training.
    where last_step > 0 and sign = -1 and regexp_matches(log_key, '(^|[_/])acc(uracy|uracies)?$')
    group by run_id
),

losses as (
    select
        run_id,
        max(entries) >= $lasting_points as has_lasted,
        bool_or(is_eval_loss) as has_eval_loss,
        bool_or(is_improving) as is_improving,
        arg_min(opening_cost, source) as first_loss,
        min(sure_cost) as lowest_loss,
        max(opening_cost) < $summed_loss_fall * min(best_cost)
        and bool_and(early_cost - opening_cost < greatest(margin_from_opening, least_setback))
            as may_be_summed
    from staging.series_changes
    where (is_eval_loss or log_key = 'loss') and sign = 1 and last_step > 0
    group by run_id
),

sized as (
    select
        losses.*,
        accuracies.accuracy,
        tasks.task,
        tasks.size,
        tasks.accumulation_steps,
        -- Few language models have fewer tokens than this.
        30000 as least_vocabulary,
        -- A first loss is noisy, so the vocabulary that it implies may lie in a wider range.
        20000 as least_fresh_vocabulary,
        500000 as most_fresh_vocabulary,
        round(exp(least(lowest_loss, ln(most_fresh_vocabulary)))) as implied_by_the_end,
        round(exp(least(first_loss, ln(most_fresh_vocabulary) + 1))) as implied_by_the_start,
        -- A new model, or a classifier's new head, begins at chance.
        implied_by_the_start between least_fresh_vocabulary and most_fresh_vocabulary
        and (task = 'classification') is not true as began_as_tokens,
        abs(first_loss / ln(greatest(implied_by_the_start, 2)) - 1) < 2 * $chance_margin
        and (task = 'classification' or accuracy is not null or implied_by_the_start = 2)
            as began_as_classes,
        abs(accuracy * implied_by_the_end - 1) < 2 * $guess_margin as ended_as_classes,
        (size is not null or task = 'language' or ended_as_classes) is not true as is_assumed,
        case
            when size is not null then size
            when began_as_tokens then implied_by_the_start
            when task = 'language' then least_vocabulary
            when ended_as_classes then implied_by_the_end
            when began_as_classes then implied_by_the_start
        end as choices
    from losses
    inner join staging.run_tasks as tasks using (run_id)
    left join accuracies using (run_id)
    where choices >= 2 and (task = 'other') is not true and (has_lasted or not is_assumed)
),

-- A score that gives one class to everything stays well under this, unless the classes are uneven.
high_scores as (
    select run_id from staging.series_changes
    where is_score and sure_share_right >= 1 - $least_skill
),

levels as (
    select
        sized.*,
        ln(choices) as chance_loss,
        $chance_margin * chance_loss * greatest(chance_loss / 2, 1) as margin,
        facts.is_censored and is_improving as is_still_learning,
        not has_eval_loss and (accumulation_steps = 1) is not true as may_be_scaled,
        first_loss <= chance_loss + 2 * margin as began_at_chance,
        abs(sized.lowest_loss - chance_loss) <= margin as is_at_chance,
        -- A loss that began far above chance was scaled, if it can have been.
        sized.lowest_loss / if(may_be_scaled and not began_at_chance, accumulation_steps, 1)
            as unscaled_loss,
        case
            when abs(sized.lowest_loss / chance_loss - 1) <= $chance_margin then true
            when coalesce(unscaled_loss, sized.lowest_loss) > 4 * chance_loss then not may_be_summed
            when is_assumed or may_be_scaled
                then coalesce(unscaled_loss >= chance_loss - margin, false)
            else unscaled_loss >= chance_loss - 2 * margin
        end as is_near_chance,
        coalesce(
            accuracy > 1 / choices + $guess_margin,
            progress.score_has_gained_much or high_scores.run_id is not null
        ) as beats_a_guess,
        coalesce(accuracy > 1 / choices + $least_skill * (1 - 1 / choices), beats_a_guess)
            as is_cleared,
        not progress.is_past_warm_up or (is_still_learning and not progress.has_had_time)
            as is_early
    from sized
    inner join staging.run_progress as progress using (run_id)
    inner join staging.run_facts as facts using (run_id)
    left join high_scores using (run_id)
)

select
    run_id,
    choices::bigint as choices,
    task,
    is_assumed,
    chance_loss,
    first_loss,
    lowest_loss,
    accuracy,
    is_still_learning,
    may_be_scaled,
    began_at_chance,
    is_at_chance,
    is_near_chance,
    beats_a_guess,
    is_cleared,
    is_early and is_near_chance and not is_cleared as is_too_early,
    format(
        'Noise aside, the loss got no lower than {:.4g}{}. A guess among {}{:.0f} gives {:.4g}.',
        lowest_loss, coalesce(format(', and accuracy no higher than {:.3g}%', 100 * accuracy), ''),
        if(size is null, 'a presumed ', ''), choices, chance_loss
    ) as levels_in_words
from levels
