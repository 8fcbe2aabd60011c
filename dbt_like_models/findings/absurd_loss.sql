/*
description: >-
  The loss ends in the thousands, or the gradient norm is mostly in the millions, beside a poor
  score that did not gain. Or the loss of a language model or a classifier stays absurdly high. Or
  the only loss is the summary's, and that is absurd or not finite.
finding:
  name: absurd_loss
  severity: failed
  priority: 47
  explains: [suspect_level, at_chance, not_learning, little_progress, stuck_score]
  thresholds: [huge_loss]
per_run: true
vars:
  absurd_loss:
    default: 1000000.0
    description: The loss from which a run has failed, though it has no score to tell by.
  good_score:
    default: 0.6
    description: A score under this share of its scale is poor.
*/
with sane_losses as (
    select run_id from staging.train_stats
    where opening_loss is not null
    union all
    select run_id from evals
    where metric = 'loss' and abs(value) < $absurd_loss
)

select
    run_id,
    0 as first_step,
    global_step as last_step,
    format('The summary gives a mean train loss of {:.4g}.', train_loss) as evidence
from runs
anti join sane_losses using (run_id)
where not isfinite(train_loss) or abs(train_loss) >= $absurd_loss

union all

select
    run_id,
    0,
    progress.last_step,
    format(
        '{}, and {} is never better than {:.4g}.',
        if(
            progress.has_huge_loss,
            format('Noise aside, the loss got no lower than {:.4g}', progress.lowest_loss),
            format('The gradient norm is mostly over {:.4g}', $huge_gradient_norm::double)
        ),
        score.log_key, score.sign * score.best_cost + 0
    )
from staging.run_progress as progress
inner join staging.series_changes as score using (run_id)
where
    (progress.has_huge_loss or progress.has_huge_gradients)
    and progress.has_had_time
    and score.is_score
    and score.points >= 2
    and score.sure_share_right < $good_score
    and not (score.has_improved and progress.score_has_gained)

union all

select
    run_id,
    0,
    last_step,
    format('Noise aside, the loss got no lower than {:.4g}.', lowest_loss)
from staging.run_progress
inner join staging.run_tasks using (run_id)
where
    lowest_loss >= $absurd_loss
    and task in ('language', 'classification')
    and has_had_time
    and not score_has_gained_much
