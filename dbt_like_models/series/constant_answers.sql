/*
description: >-
  A classifier's last eval beside that of a model that always gives one class. If the class has the
  share a, that model's accuracy is a, and its other figures follow from a. One row per run whose
  eval accuracy was never much better than at its end, and is neither 0 nor perfect.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  accuracy: The last accuracy, from 0 to 1.
  f1_key: An F1 that has the value which such a model gets; NULL if none has.
  f1: Its last value, from 0 to 1.
  share_loss: The loss of such a model, if there are two classes.
  never_moved: The first and the last accuracy are within half a point of the best.
  has_an_f1: The run logged an F1 above 0, whether or not it has that value.
  last_loss: The higher of the train and the eval loss at the end.
  loss_is_no_lower: The train and eval loss never got clearly under share_loss.
  classes: The number of classes; 2 where no file gives it.
  even_share_loss: The loss of such a model, if the other classes are equally common.
  loss_is_the_shares: The train and eval loss stay near that, and the class could be the commonest.
*/
with flat_accuracies as (
    select
        run_id,
        arg_min(-last_cost / ceiling, log_key) as accuracy,
        arg_min(regexp_replace(log_key, 'acc(uracy)?$', ''), log_key) as eval_set,
        bool_and(points >= 2 and greatest(progress, setback) <= ceiling / 200) as never_moved
    from staging.series_changes
    where
        source = 'eval' and last_step > 0 and sign = -1 and regexp_matches(log_key, '_acc(uracy)?$')
    group by run_id
    having
        bool_and(setback <= $flat_margin * ceiling) and accuracy > 0 and accuracy < 1
),

-- With k classes the macro F1 is 2a / (1 + a) / k, and the F1 of that one class has k = 1. Weighted
-- by the classes' shares it is 2a² / (1 + a).
f1_scores as (
    select
        run_id,
        log_key,
        accuracy,
        -last_cost / ceiling as f1,
        2 * accuracy / (1 + accuracy) as own_f1,
        greatest(round(own_f1 / f1), 1) as classes,
        least(abs(f1 * classes - own_f1), abs(f1 - accuracy * own_f1)) as difference
    from staging.series_changes
    inner join flat_accuracies using (run_id)
    where
        starts_with(log_key, eval_set)
        and regexp_matches(log_key, '(?i)_((macro|weighted)_)?f1(_(macro|weighted|score))?$')
        and f1 > 0
),

-- Scores are often logged to four decimals.
matching_scores as (
    select run_id, log_key, f1
    from f1_scores
    where difference < least(0.0001 * least(classes, 10), (1 - accuracy) / 100)
    qualify row_number() over (partition by run_id order by log_key) = 1
),

losses as (
    select run_id, min(sure_cost) as lowest_loss, max(late_cost) as last_loss
    from staging.series_changes
    where is_eval_loss or log_key = 'loss'
    group by run_id
)

select
    run_id,
    accuracy,
    matching_scores.log_key as f1_key,
    matching_scores.f1,
    -accuracy * ln(accuracy) - (1 - accuracy) * ln(1 - accuracy) as share_loss,
    never_moved,
    run_id in (select scored.run_id from f1_scores as scored) as has_an_f1,
    last_loss,
    coalesce(lowest_loss >= (1 - 2 * $chance_margin) * share_loss, false) as loss_is_no_lower,
    -- The rest of the examples may lie in one other class, or be spread evenly over all the others.
    coalesce(if(tasks.task = 'classification', tasks.size, null), 2) as classes,
    share_loss + (1 - accuracy) * ln(classes - 1) as even_share_loss,
    lowest_loss >= (1 - if(classes = 2, $chance_margin, $guess_margin) * 2) * even_share_loss
    and last_loss <= (1 + 2 * $guess_margin) * even_share_loss
    and accuracy >= 1 / classes - $guess_margin as loss_is_the_shares
from flat_accuracies
left join matching_scores using (run_id)
left join losses using (run_id)
inner join staging.run_tasks as tasks using (run_id)
