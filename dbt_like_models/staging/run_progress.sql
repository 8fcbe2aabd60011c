/*
description: >-
  What the train series and the evals together show of a run's learning. One row per run with a
  train entry or an eval.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  last_step: The last step with a train entry or an eval.
  evals_have_gained: An eval metric clearly improved; NULL with fewer than two evals.
  score_has_gained: An eval metric other than a loss clearly improved.
  evals_gained_after_step: >-
    The last step from which an eval metric went on to its best, which proves that the model still
    learned then.
  evals_hint_at_gain: An eval loss ends better than it began, though perhaps only by noise.
  has_learned: The evals gained, or the train series did by far more than any noise could give.
  is_flat: Neither the train series nor the evals ever clearly improved.
  has_had_time: The run has ended, or is far enough along that it should have begun to learn.
  evidence: A sentence with the levels of the train series.
*/
with eval_moves as (
    select
        run_id,
        last_step,
        step_before_best,
        kind = 'loss' as is_loss,
        first_cost - late_cost > $flat_margin * abs(first_cost) as hints_at_gain,
        -- An accuracy at chance wanders far more than a loss, so beside one it must gain more, or
        -- gain steadily.
        not bool_or(is_loss) over (partition by run_id)
        or first_cost - last_cost > 10 * $flat_margin * abs(first_cost)
        or has_trend as is_no_wandering,
        has_improved and (is_loss or hints_at_gain and is_no_wandering) as has_gained
    from staging.series_shapes
    inner join staging.series_gains using (run_id, log_key)
    where source = 'eval' and points >= 2
),

eval_gains as (
    select
        run_id,
        max(last_step) as last_step,
        bool_or(has_gained) as have_gained,
        bool_or(is_loss and hints_at_gain) as hint_at_gain,
        bool_or(has_gained and not is_loss) as score_has_gained,
        max(step_before_best) filter (has_gained) as gained_after_step
    from eval_moves
    group by run_id
),

-- The loss of a preference run can barely move while its accuracy climbs.
train_scores as (
    select distinct run_id
    from staging.series_shapes
    inner join staging.series_gains using (run_id, log_key)
    inner join staging.run_objectives using (run_id)
    where source = 'train' and kind = 'rate' and has_learned and reward_key is null
),

train as (
    select shapes.*, gains.has_improved, gains.has_learned
    from staging.series_shapes as shapes
    inner join staging.series_gains as gains using (run_id, log_key)
    inner join staging.run_metrics using (run_id)
    where log_key = run_metrics.train_key
)

select
    run_id,
    greatest(train_stats.last_step, eval_gains.last_step) as last_step,
    eval_gains.have_gained as evals_have_gained,
    coalesce(eval_gains.score_has_gained, false) as score_has_gained,
    eval_gains.gained_after_step as evals_gained_after_step,
    coalesce(eval_gains.hint_at_gain, false) as evals_hint_at_gain,
    coalesce(eval_gains.have_gained or (train.has_learned and train.best_cost != 0), false)
        as has_learned,
    coalesce(
        not train.has_improved
        and eval_gains.have_gained is not true
        and train_scores.run_id is null
        -- A loss that was 0 from the start had nothing to gain.
        and (train.log_key != 'loss' or train.early_cost != 0),
        false
    ) as is_flat,
    -- Many runs sit on a plateau before they learn.
    not facts.is_censored
    or train.last_step >= least(facts.max_steps / 2, 5 * $not_learning_min_steps) as has_had_time,
    format(
        'Mean {} is {:.4g} in the first fifth and {:.4g} in the last, over {} steps; {}.',
        train.log_key, train.sign * train.early_cost, train.sign * train.late_cost, train.last_step,
        if(evals_have_gained is null, 'there are too few evals to check', 'evals are flat too')
    ) as evidence
from staging.train_stats
full join eval_gains using (run_id)
inner join staging.run_facts as facts using (run_id)
left join train using (run_id)
left join train_scores using (run_id)
