/*
description: >-
  How long the steps between two timed entries of one launch took. One row per run and timed step
  after a launch's first.
materialized: view
per_run: true
unique_key: [run_id, step]
columns:
  steps: The steps since the entry before.
  seconds: The time since then, with any eval and save in between.
  has_dates: The clock is an event file's, which may be written some minutes late.
asserts: [steps > 0]
*/
select
    run_id,
    step,
    step - lag(step) over one_launch as steps,
    elapsed_seconds - lag(elapsed_seconds) over one_launch as seconds,
    logged_at is not null as has_dates
from log_times
where step >= 0
window one_launch as (partition by run_id, launch order by step)
qualify seconds >= 0
