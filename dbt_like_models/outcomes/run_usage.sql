/*
description: >-
  The time and GPUs that each training used, safe to add up: copies have no row, and steps that
  forks share count once. Excluded runs are here, as their hours were spent. One row per run that is
  no copy.
schema: main
materialized: view
unique_key: [run_id]
topic: cost
traps:
  - Unknown hours and dates are NULL, so show count(est_gpu_hours) beside a sum.
  - >-
    est_wasted_hours mixes failures with training past convergence, which is weak evidence where
    primary_metric is the train loss. Split it by waste_cause.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
*/
select
    run_id,
    run_name,
    project,
    last_trained_at,
    date_basis,
    est_hours,
    hours_basis,
    num_gpus,
    est_gpu_hours,
    est_wasted_hours,
    verdict,
    is_excluded,
    waste_cause,
    primary_metric
from staging.spent_hours
anti join staging.duplicates using (run_id)
