/*
description: >-
  The loss is flat, but the run is too short, too early or too noisy to be called dead. An
  unfinished run that is still warming up does not get this warning.
finding:
  name: little_progress
  severity: warning
  priority: 43
  explains: [flat_reward, stuck_score]
  thresholds: [flat_margin, not_learning_min_steps]
per_run: true
*/
select run_id, 0 as first_step, loss.last_step, progress.flat_levels as evidence
from staging.run_progress as progress
inner join staging.series_changes as loss using (run_id)
where
    loss.is_train_series
    and loss.log_key = 'loss'
    and loss.entries >= $verdict_min_points
    and progress.is_flat
    and progress.is_past_warm_up
