/*
description: The loss is flat, but the run is too short, too early or too noisy to be called dead.
finding:
  name: little_progress
  severity: warning
  priority: 43
  explains: [flat_reward, stuck_score]
per_run: true
*/
select
    run_id,
    0 as first_step,
    train.last_step,
    progress.evidence
from staging.run_progress as progress
inner join staging.series_shapes as train using (run_id)
inner join staging.run_metrics using (run_id)
where
    train.log_key = 'loss'
    and run_metrics.train_key = 'loss'
    and train.entries >= $verdict_min_points
    and progress.is_flat
