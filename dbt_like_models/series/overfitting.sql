/*
description: >-
  Where eval loss turned up while train loss kept falling. One row per run and eval loss that ends
  above its lowest value while the smoothed train loss ends lower than it was there.
schema: main
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  overfit_margin:
    default: 0.1
    description: The share by which eval loss must rise, and train loss fall, to be overfit.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  turn_step: Step of the lowest eval loss.
  final_step: Step of the last eval.
  best_eval_loss: The lowest eval loss.
  final_eval_loss: The last eval loss.
  eval_rise_pct: The rise between them, as a percentage of the lowest; NULL when that is 0.
  train_loss_at_turn: Smoothed train loss at turn_step.
  final_train_loss: Smoothed train loss at final_step.
  train_fall_pct: The fall between them, as a percentage of the first.
  is_overfit: Both moves are large and lasting enough for the overfit finding.
asserts: [final_eval_loss > best_eval_loss, final_train_loss < train_loss_at_turn]
topic: health
traps:
  - A row does not mean that the run overfit. Filter on is_overfit.
*/
with turned as (
    select
        run_id,
        log_key,
        shapes.best_cost as best_value,
        shapes.best_step,
        shapes.progress,
        shapes.negligible_setback,
        shapes.recent_cost as lower_of_last_two,
        shapes.points - shapes.best_point as later_evals,
        eval_series.final_value,
        eval_series.final_step
    from staging.eval_series
    inner join staging.series_changes as shapes using (run_id, log_key)
    where
        eval_series.metric = 'loss'
        and eval_series.split != 'train'
        and shapes.sign = 1
        and isfinite(eval_series.final_value)
        and shapes.setback > 0
),

train_levels as (
    select
        run_id,
        turned.log_key,
        -- The block around the turn may reach into a spike that follows it.
        least(
            arg_min(blocks.value, blocks.block) filter (blocks.step >= turned.best_step),
            arg_max(blocks.value, blocks.block) filter (blocks.step < turned.best_step)
        ) as at_turn,
        arg_max(blocks.value, blocks.block) filter (blocks.first_step <= turned.final_step)
            as at_end
    from staging.train_blocks as blocks
    inner join turned using (run_id)
    where blocks.log_key = 'loss'
    group by run_id, turned.log_key
),

measured as (
    select
        run_id,
        turned.* exclude (run_id),
        train_levels.at_turn,
        train_levels.at_end,
        -- Near zero, a loss can double and still be as good as solved.
        greatest(
            $overfit_margin * abs(turned.best_value),
            turned.negligible_setback,
            least(2 * $overfit_margin * turned.progress, $min_loss_rise)
        ) as least_rise,
        -- The eval before the last must show most of the rise. One worse eval alone needs more.
        if(
            turned.later_evals > 1,
            turned.final_value - turned.best_value >= least_rise
            and turned.lower_of_last_two - turned.best_value >= 0.75 * least_rise,
            turned.final_value - turned.best_value >= 3 * least_rise
        ) as eval_loss_rose,
        at_turn - at_end >= $overfit_margin * abs(at_turn) as train_loss_fell,
        eval_loss_rose and train_loss_fell as is_overfit
    from turned
    inner join train_levels using (run_id, log_key)
    where train_levels.at_end < train_levels.at_turn
)

select
    run_id,
    runs.run_name,
    log_key,
    best_step as turn_step,
    final_step,
    best_value as best_eval_loss,
    final_value as final_eval_loss,
    100 * (final_value - best_value) / nullif(abs(best_value), 0) as eval_rise_pct,
    at_turn as train_loss_at_turn,
    at_end as final_train_loss,
    100 * (at_turn - at_end) / nullif(abs(at_turn), 0) as train_fall_pct,
    is_overfit,
    run_labels.project
from measured
inner join runs using (run_id)
inner join staging.run_labels using (run_id)
