/*
description: >-
  Every number logged during training, unsmoothed and in long form, for plotting in any tool. Evals
  after training and entries with no step are left out. One row per run, log_index and log_key.
materialized: view
per_run: true
unique_key: [run_id, log_index, log_key]
*/
select
    run_id,
    runs.run_name,
    points.source,
    points.log_key,
    points.log_index,
    points.step,
    points.epoch,
    points.value
from staging.series_points as points
inner join runs using (run_id)
