/*
description: >-
  The weights never changed: the gradient norm is 0 throughout, every eval loss is identical, or the
  train loss is exactly constant. A run that learned is cleared, since some set-ups log a norm of 0.
finding:
  name: no_gradient
  severity: failed
  priority: 20
  explains: [never_improved, not_learning, little_progress, flat_reward, stuck_score, worsening,
    loss_spike, zero_loss, at_chance, suspect_level]
per_run: true
*/
with identical_evals as (
    select
        run_id,
        min(points) as evals,
        min(final_value) as loss
    from staging.eval_series
    where metric = 'loss' and points > 0
    group by run_id
    having bool_and(is_constant and final_value != 0)
),

signs as (
    select
        run_id,
        progress.last_step,
        stats.gradient_norms >= 2 and stats.highest_gradient_norm = 0 as norm_is_always_zero,
        -- Two losses in half precision can agree by chance.
        identical_evals.evals >= if(progress.is_flat, 2, 3) as evals_are_identical,
        stats.losses >= 2
        and stats.lowest_loss = stats.highest_loss
        and isfinite(stats.lowest_loss)
        and objectives.reward_key is null
        -- A loss of 0.0 beside other norms is a rounded loss, or a hidden NaN.
        and (stats.lowest_loss != 0 or coalesce(stats.highest_gradient_norm, 0) = 0)
            as loss_is_constant,
        not facts.is_censored or progress.last_step >= $stalled_min_steps as is_past_warm_up,
        -- Some set-ups log a norm of 0, or evaluate a frozen copy, and train well all the same.
        progress.has_learned,
        concat_ws(
            '; ',
            if(norm_is_always_zero, 'the gradient norm is 0 in every entry', null),
            if(evals_are_identical, format('all {} evals have loss {:.6g}', evals, loss), null),
            if(loss_is_constant, format('every train loss is {:.6g}', stats.lowest_loss), null)
        ) as listed
    from staging.run_progress as progress
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_objectives as objectives using (run_id)
    left join staging.train_stats as stats using (run_id)
    left join identical_evals using (run_id)
)

select
    run_id,
    0 as first_step,
    last_step,
    'No gradient reached the weights: ' || listed || '.' as evidence
from signs
where
    (norm_is_always_zero or evals_are_identical or loss_is_constant)
    and is_past_warm_up
    and (not has_learned or norm_is_always_zero and evals_are_identical)
