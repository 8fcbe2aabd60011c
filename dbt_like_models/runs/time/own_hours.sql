/*
description: >-
  How much of a parent's measured time is its own, and not that of the runs nested in it, as the
  trials of a search are. One row per run during which such a run was timed.
materialized: table
unique_key: [run_id]
columns:
  own_share: The share of its time in which none of those runs, at any depth, was training.
asserts: [own_share between 0 and 1]
*/
with recursive ancestors as (
    select nested_id, parent_id as ancestor_id
    from log_files
    where parent_id is not null
    union
    select ancestors.nested_id, log_files.parent_id
    from ancestors
    inner join log_files on ancestors.ancestor_id = log_files.nested_id
),

nested_spans as (
    select
        parent.run_id,
        parent.launch,
        parent.is_the_trainers,
        parent.paused_seconds,
        greatest(epoch(child.started_at), epoch(parent.started_at)) as began,
        least(epoch(child.started_at) + child.seconds, epoch(parent.started_at) + parent.seconds)
            as ended
    from ancestors
    inner join launches as parent on ancestors.ancestor_id = parent.tracker_id
    inner join launches as child on ancestors.nested_id = child.tracker_id
    inner join staging.run_timing on child.run_id = run_timing.run_id
    inner join staging.run_launches on child.run_id = run_launches.run_id
    where
        child.run_id != parent.run_id
        and (run_launches.wall_hours > 0 or run_timing.hours_per_step > 0)
        and epoch(child.started_at) + child.seconds > epoch(parent.started_at)
        and epoch(parent.started_at) + parent.seconds > epoch(child.started_at)
),

-- Children may run side by side. Spans of 0 to 60 and 40 to 90 seconds add 60 and then 30.
added as (
    select
        spans.run_id,
        spans.launch,
        spans.paused_seconds,
        greatest(ended - greatest(began, max(ended) over earlier), 0) as seconds
    from nested_spans as spans
    -- A Trainer that took steps meanwhile was not waiting for its child, so both spent that time.
    anti join log_times
        on
            spans.run_id = log_times.run_id and spans.is_the_trainers
            and epoch(log_times.logged_at) > began and epoch(log_times.logged_at) < ended
    window earlier as (
        partition by spans.run_id, spans.launch order by began, ended
        rows between unbounded preceding and 1 preceding
    )
),

-- A long wait for a child may have been left out already, as a pause.
by_launch as (
    select
        run_id,
        greatest(sum(seconds order by seconds) - coalesce(max(paused_seconds), 0), 0) as seconds
    from added
    group by run_id, launch
)

select
    run_id,
    greatest(1 - sum(seconds order by seconds) / 3600 / max(wall_hours), 0) as own_share
from by_launch
inner join staging.run_launches using (run_id)
where wall_hours > 0
group by run_id
