/*
description: The keys that a run logged in train_metrics. One row per run and log_key.
materialized: view
per_run: true
unique_key: [run_id, log_key]
columns:
  is_always_zero: Every value of the key is 0.
*/
select
    run_id,
    log_key,
    bool_and(value = 0) as is_always_zero
from train_metrics
group by run_id, log_key
