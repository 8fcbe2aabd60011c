/*
description: >-
  Each run's say in the choice of the metric that its set is compared by. One row per row of
  leaderboard.
materialized: table
unique_key: [run_id, log_key]
columns:
  is_deciding: The run would have a comparison decided by this metric.
  stands_still: It is the run's primary metric, but never changes or is never finite.
  stands_in: It shows the run's progress, in the place of such a metric.
*/
select
    run_id,
    log_key,
    leaderboard.source,
    leaderboard.higher_is_better,
    leaderboard.best_value,
    leaderboard.scale,
    leaderboard.loss_objective,
    log_key = coalesce(run_summary.deciding_metric, 'loss') as is_deciding,
    coalesce(log_key = primary_key and log_key != progress_key, false) as stands_still,
    coalesce(log_key = progress_key and log_key != primary_key, false) as stands_in
from leaderboard
inner join run_summary using (run_id)
left join staging.run_metrics using (run_id)
