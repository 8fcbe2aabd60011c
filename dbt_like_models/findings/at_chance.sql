/*
description: >-
  A classifier's accuracy never left 1 in k, and its eval loss ends at ln k, which is what a guess
  among k classes gives.
finding: {name: at_chance, severity: failed, priority: 49, explains: [little_progress, stuck_score]}
per_run: true
vars:
  chance_margin:
    default: 0.02
    description: An eval loss within this share of the loss of a guess is at chance.
*/
with classifiers as (
    select
        run_id,
        progress.last_step,
        loss.last_cost as eval_loss,
        -accuracy.best_cost / accuracy.ceiling as best_accuracy,
        -accuracy.last_cost / accuracy.ceiling as last_accuracy,
        round(exp(least(eval_loss, 10))) as classes,
        abs(eval_loss / ln(greatest(classes, 2)) - 1) < $chance_margin as loss_is_a_guess,
        -- A guess scores a little more or less, by luck and by the balance of the classes.
        abs(last_accuracy * classes - 1) < 0.12 and best_accuracy * classes < 1.2
            as accuracy_is_a_guess,
        progress.has_had_time and progress.last_step >= $not_learning_min_steps as is_long_enough
    from staging.run_metrics as metrics
    inner join staging.run_progress as progress using (run_id)
    inner join staging.series_shapes as loss using (run_id)
    inner join staging.series_shapes as accuracy using (run_id)
    where
        loss.log_key = metrics.eval_loss_key
        and accuracy.log_key = regexp_replace(loss.log_key, 'loss$', 'accuracy')
        and accuracy.sign = -1
)

select
    run_id,
    0 as first_step,
    last_step,
    format(
        'Eval loss ends at {:.4g} and accuracy at {:.0f}%, as for a guess among {:.0f} classes.',
        eval_loss, 100 * last_accuracy, classes
    ) as evidence
from classifiers
where loss_is_a_guess and accuracy_is_a_guess and is_long_enough
