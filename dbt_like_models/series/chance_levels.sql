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
      A loss within this share of ln k is at chance. The share grows with ln k from 8 classes on, to
      11% for 50,000 tokens. A loss within twice the share is near chance.
  guess_margin:
    default: 0.05
    description: An accuracy or a score beats a guess if it is better by this share of its scale.
  least_skill:
    default: 0.2
    description: >-
      An accuracy clears a loss that is near chance if it is this share of the way from a guess to
      perfect.
  summed_loss_fall:
    default: 10.0
    description: >-
      A loss far above chance is taken for a sum over tokens, unless it rose from its start or fell
      by this factor, as one that exploded does.
columns:
  choices: k, the number of classes or tokens.
  is_assumed: Only the first loss suggests that the task is such a choice.
  chance_loss: ln k.
  log_key: The eval loss, or else the train loss.
  first_loss: Its first value.
  lowest_loss: The lowest level that it clearly reached, or that the train loss did.
  accuracy: The best level that an accuracy clearly reached, from 0 to 1.
  is_at_chance: The lowest loss is within chance_margin of ln k.
  is_near_chance: >-
    It is no more than twice that margin under ln k, unless it looks like a sum or a scaled loss.
  may_be_scaled: It is a train loss, which some Trainers multiply by the accumulation steps.
  beats_a_guess: The accuracy is above that of a guess; with no accuracy, the score gained.
  is_cleared: It is above that by least_skill; with no accuracy, the score gained.
  levels_in_words: A sentence with these levels, for the rules about chance.
*/
with accuracies as (
    select run_id, arg_min(-sure_cost / ceiling, (source, not is_score, log_key)) as accuracy
    from staging.series_changes
    where sign = -1 and regexp_matches(log_key, '(^|[_/])acc(uracy|uracies)?$')
    group by run_id
),

losses as (
    select
        run_id,
        arg_min(log_key, source) as log_key,
        arg_min(opening_cost, source) as first_loss,
        min(sure_cost) as lowest_loss,
        max(opening_cost) < $summed_loss_fall * min(best_cost)
        and bool_and(early_cost - opening_cost < greatest(margin_from_opening, least_setback))
            as may_be_summed
    from staging.series_changes
    -- An eval before the first step says nothing of the training.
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
        and coalesce(task = 'classification', implied_by_the_start = 2) as began_as_classes,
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
    where choices >= 2 and (task = 'other') is not true
),

levels as (
    select
        *,
        ln(choices) as chance_loss,
        $chance_margin * chance_loss * greatest(chance_loss / 2, 1) as margin,
        log_key = 'loss' and (accumulation_steps = 1) is not true as may_be_scaled,
        -- A loss that began far above chance was scaled, if it can have been.
        may_be_scaled and first_loss > chance_loss + 2 * margin as looks_scaled,
        lowest_loss / if(looks_scaled, accumulation_steps, 1) as unscaled_loss
    from sized
)

select
    run_id,
    choices::bigint as choices,
    task,
    is_assumed,
    chance_loss,
    levels.log_key,
    first_loss,
    levels.lowest_loss,
    accuracy,
    abs(levels.lowest_loss - chance_loss) <= margin as is_at_chance,
    case
        when coalesce(unscaled_loss, levels.lowest_loss) > 2 * chance_loss then not may_be_summed
        else coalesce(unscaled_loss >= chance_loss - 2 * margin, is_at_chance)
    end as is_near_chance,
    may_be_scaled,
    coalesce(accuracy > 1 / choices + $guess_margin, score_has_gained_much) as beats_a_guess,
    coalesce(accuracy > 1 / choices + $least_skill * (1 - 1 / choices), beats_a_guess)
        as is_cleared,
    format(
        'The loss never got clearly under {:.4g}{}. A guess among {}{:.0f} has a loss of {:.4g}.',
        levels.lowest_loss, coalesce(format(', nor accuracy over {:.0f}%', 100 * accuracy), ''),
        if(size is null, 'a presumed ', ''), choices, chance_loss
    ) as levels_in_words
from levels
inner join staging.run_progress using (run_id)
