/*
description: >-
  Each point at which a series beat all its earlier values; the first to reach a target is always
  one of these. Train series are smoothed. One row per run, log_key and record.
schema: main
materialized: view
per_run: true
unique_key: [run_id, log_key, log_index]
columns:
  log_index: The entry's log_index; for a train series, that of its block's last point.
  step: The step at which the series set this record.
  value: The new best value.
  est_hours: >-
    Wall time up to this step, as measured or else at the run's mean pace; NULL without either.
asserts: [isfinite(value)]
topic: curves
traps:
  - >-
    A run that never reached a target has no row past it, so an average of steps covers only those
    that did.
*/
with records as (
    select run_id, log_key, log_index, step, value
    from staging.scored_points
    where cost is not null
    qualify coalesce(
        cost < min(cost) over (
            partition by run_id, log_key
            order by log_index
            rows between unbounded preceding and 1 preceding
        ),
        true
    )
),

-- This join sorts its rows, so it is given only the runs that have a clock.
clocked as (
    select records.run_id, records.log_key, records.log_index, clock.hours
    from records
    semi join staging.measured_hours using (run_id)
    asof inner join staging.measured_hours as clock
        on records.run_id = clock.run_id and records.step >= clock.step
)

select
    records.run_id,
    runs.run_name,
    records.log_key,
    records.log_index,
    records.step,
    records.value,
    coalesce(clocked.hours, records.step * run_timing.hours_per_step) as est_hours,
    run_timing.hours_basis,
    run_labels.project
from records
inner join runs using (run_id)
inner join staging.run_labels using (run_id)
left join staging.run_timing using (run_id)
left join clocked using (run_id, log_key, log_index)
