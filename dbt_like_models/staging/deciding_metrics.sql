/*
description: The metric that each run would have a comparison decided by. One row per run.
materialized: view
unique_key: [run_id]
columns:
  log_key: >-
    The run's primary metric. Where that is only its train loss, a result that was measured after
    training says more.
*/
select
    run_id,
    coalesce(nullif(primary_metric, 'loss'), after_training_metric, primary_metric) as log_key
from run_summary
