/*
description: >-
  The best eval of the metric that the Trainer tracked, beside the one that it kept. One row per run
  with a best_metric.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  best_cost: Cost of the best eval. An eval before the first step is no candidate.
  best_step: Its step.
  worst_cost: Cost of the worst eval.
  final_cost: Cost of the last finite eval.
  kept_cost: Cost of the eval at the step of best_model_checkpoint.
  best_saved_cost: The best cost at a step whose checkpoint was seen.
  best_savable_cost: The best cost at a step that was due a checkpoint.
*/
with saves as (
    select distinct run_id, global_step as step, true as is_saved
    from state_files
    where is_checkpoint
)

select
    run_id,
    points.log_key,
    points.sign,
    min(points.cost) as best_cost,
    arg_min(step, (points.cost, points.log_index)) as best_step,
    max(points.cost) as worst_cost,
    arg_max(points.cost, points.log_index) as final_cost,
    min(points.cost) filter (step = facts.best_checkpoint_step) as kept_cost,
    min(points.cost) filter (saves.is_saved) as best_saved_cost,
    min(points.cost) filter (saves.is_saved or step % nullif(facts.save_steps, 0) = 0)
        as best_savable_cost
from staging.directed_points as points
inner join staging.run_metrics as metrics using (run_id)
inner join staging.run_facts as facts using (run_id)
inner join runs using (run_id)
left join saves using (run_id, step)
where
    points.log_key = metrics.tracked_key
    and isfinite(facts.best_metric)
    and step > 0
    -- The state's best knows nothing of the evals that only a log holds.
    and (step <= runs.global_step) is not false
    and points.cost is not null
group by run_id, points.log_key, points.sign
