/*
description: >-
  The points of every series that has a direction, as candidates for a best. One row per run,
  log_key and log_index.
materialized: view
per_run: true
unique_key: [run_id, log_key, log_index]
columns:
  shows_progress: This is the run's progress_key, which is nearly always its primary metric.
  cost: >-
    The value, negated where higher is better, so that lower always wins. NULL if it is not finite,
    or comes from after the run failed.
*/
select
    run_id,
    points.log_key,
    points.source,
    points.log_key = run_metrics.progress_key as shows_progress,
    points.log_index,
    points.step,
    points.value,
    case when points.step >= failures.void_step then null else points.cost end as cost
from staging.directed_points as points
inner join staging.run_metrics using (run_id)
left join staging.failures using (run_id)
