/*
description: >-
  What the train series and the evals together show of a run's learning. One row per run with a
  train entry or an eval.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  not_learning_min_steps:
    default: 200
    description: >-
      Steps that a flat run needs to be called not_learning. An unfinished run is still warming up
      until it has done as many, or half of its plan.
  patience_steps:
    default: 1000
    description: >-
      An unfinished run cannot fail for want of progress until it has done this many steps, or half
      of its plan. Many runs sit on a plateau before they learn.
  huge_loss:
    default: 1000.0
    description: The loss from which a run is suspect, if it never gets clearly lower.
columns:
  last_step: The last step with a train entry or an eval.
  is_past_warm_up: The run has ended, or is far enough along for a lack of progress to be news.
  has_had_time: The run has ended, or is far enough along that it should have begun to learn.
  evals_have_gained: An eval metric improved; NULL with fewer than two evals.
  score_has_gained: An eval metric other than a loss improved; NULL with fewer than two such evals.
  score_has_gained_much: >-
    The headline score improved. If it has a scale, it is good, or rose by twice guess_margin.
  last_eval_gain_step: The last step from which an eval metric went on to improve.
  last_gain_step: >-
    The last step from which any series did, which proves that the model still learned.
  has_learned: The evals improved, or the train series gained five times flat_margin.
  train_series_has_barely_moved: It has a train series, which has not gained that much.
  is_flat: Neither the train series nor the evals ever improved.
  flat_levels: A sentence with the levels of the train series, for the rules about flat runs.
  lowest_loss: The lowest level that the train loss or the eval loss clearly reached.
  has_huge_loss: That is huge_loss or more.
  has_huge_gradients: Most gradient norms are huge, and the train loss did not even halve.
*/
with series as (
    select
        *,
        source = 'eval' and points >= 2 as is_eval,
        first_cost - late_cost > $flat_margin * abs(first_cost) as ends_better,
        -- An accuracy at chance wanders far more than a loss, so beside one it must gain more, or
        -- gain steadily.
        kind = 'loss'
        or not bool_or(is_eval and kind = 'loss') over (partition by run_id)
        or first_cost - last_cost > 10 * $flat_margin * abs(first_cost)
        or slope_t >= $trend_clarity as is_no_wandering,
        has_improved and (kind = 'loss' or ends_better and is_no_wandering) as has_gained,
        points >= $verdict_min_points
        and gain > greatest(5 * $flat_margin * abs(early_cost), margin_of_gain)
            as has_gained_much
    from staging.series_changes
),

gains as (
    select
        run_id,
        max(last_step) filter (is_eval) as last_eval_step,
        bool_or(has_gained) filter (is_eval) as evals_have_gained,
        bool_or(has_gained) filter (is_eval and (kind = 'loss') is not true) as score_has_gained,
        bool_or(is_score and has_gained and coalesce(
            sure_share_right >= $good_score
            or first_cost - sure_cost >= 2 * $guess_margin * ceiling,
            true
        )) as score_has_gained_much,
        max(last_gain_step) filter (is_eval and has_gained) as last_eval_gain_step,
        max(last_gain_step) filter (if(is_eval, has_gained, has_gained_much)) as last_gain_step,
        bool_or(is_train_series and has_gained_much and best_cost != 0) as train_series_has_learned,
        bool_or(is_train_series and not has_gained_much) as train_series_has_barely_moved,
        -- The loss of a preference run can barely move while its accuracy climbs.
        bool_or(source = 'train' and kind = 'rate' and has_gained_much)
        and bool_or(is_train_series and log_key = 'loss') as train_score_has_learned,
        -- A loss that was 0 from the start had nothing to gain.
        bool_or(is_train_series and not has_improved and (log_key != 'loss' or early_cost != 0))
            as train_series_is_flat,
        max(format(
            'Mean {} is {:.4g} in the first fifth and {:.4g} in the last, over {} steps',
            log_key, sign * early_cost, sign * late_cost, last_step
        )) filter (is_train_series) as train_levels,
        min(sure_cost) filter ((is_eval_loss or log_key = 'loss') and sign = 1) as lowest_loss,
        bool_or(log_key = 'loss' and late_cost < opening_cost / 2) as loss_has_halved
    from series
    group by run_id
),

reached as (
    select
        run_id,
        gains.* exclude (run_id),
        greatest(train_stats.last_step, gains.last_eval_step) as last_step,
        train_stats.huge_gradient_norms > train_stats.gradient_norms / 2 as has_huge_norms
    from staging.train_stats
    full join gains using (run_id)
    where train_stats.run_id is not null or gains.last_eval_step is not null
)

select
    run_id,
    last_step,
    not facts.is_censored or last_step >= least(facts.max_steps / 2, $not_learning_min_steps)
        as is_past_warm_up,
    not facts.is_censored or last_step >= least(facts.max_steps / 2, $patience_steps)
        as has_had_time,
    evals_have_gained,
    score_has_gained,
    coalesce(score_has_gained_much, false) as score_has_gained_much,
    last_eval_gain_step,
    last_gain_step,
    coalesce(evals_have_gained or train_series_has_learned, false) as has_learned,
    coalesce(train_series_has_barely_moved, false) as train_series_has_barely_moved,
    coalesce(
        train_series_is_flat and evals_have_gained is not true and not train_score_has_learned,
        false
    ) as is_flat,
    train_levels
    || if(evals_have_gained is null, '; there are too few evals to check.', '; evals are flat too.')
        as flat_levels,
    lowest_loss,
    coalesce(lowest_loss >= $huge_loss, false) as has_huge_loss,
    coalesce(has_huge_norms and not loss_has_halved, false) as has_huge_gradients
from reached
inner join staging.run_facts as facts using (run_id)
