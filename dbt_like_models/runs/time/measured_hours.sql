/*
description: >-
  The hours up to each timed step, from step 0. One row per run whose wall_hours are known and such
  step. Join it with `asof`.
materialized: view
per_run: true
unique_key: [run_id, step]
columns:
  hours: Measured time from the start of training, without the pauses between launches.
*/
with timed_runs as (
    select run_id
    from staging.run_launches
    where wall_hours is not null
)

select
    run_id,
    step,
    elapsed_seconds / 3600 as hours
from log_times
semi join timed_runs using (run_id)
where step > 0

union all

select run_id, 0, 0
from timed_runs
