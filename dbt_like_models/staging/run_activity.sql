/*
description: When a run was last heard from, and how often it usually is. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  stall_intervals:
    default: 3.0
    description: How many of its usual intervals an unfinished run must be silent to be stalled.
  stall_floor_seconds:
    default: 1800.0
    description: The shortest silence that counts as a stall.
columns:
  last_heard_at: When any of its files was last written (UTC).
  stall_seconds: The silence after which it is stalled, if it is unfinished.
  seconds_per_step: Its usual pace between checkpoints; NULL with fewer than two.
*/
with writes as (
    select
        run_id,
        global_step,
        min(epoch(modified_at)) as written_at
    from state_files
    where global_step >= 0
    group by run_id, global_step
),

intervals as (
    select
        run_id,
        written_at - lag(written_at) over run as seconds,
        global_step - lag(global_step) over run as steps
    from writes
    window run as (partition by run_id order by global_step)
),

-- Files that were copied together all have one time, which says nothing of the training.
habits as (
    select
        run_id,
        median(seconds) as usual_seconds,
        median(seconds / steps) as seconds_per_step
    from intervals
    where seconds >= 1
    group by run_id
)

select
    run_id,
    runs.last_modified_at as last_heard_at,
    greatest($stall_floor_seconds, $stall_intervals * habits.usual_seconds) as stall_seconds,
    habits.seconds_per_step
from runs
left join habits using (run_id)
