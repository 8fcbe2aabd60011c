/*
description: >-
  Compute spent after the primary metric had converged, or after the run had failed. One row per
  run; leave out rows with duplicate_of when adding up.
schema: main
materialized: table
unique_key: [run_id]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  cause:
    description: failure, convergence, or none while still improving; NULL if flat or too short.
    tests: [{accepted_values: [failure, convergence, none]}]
  wasted_from_step: The step of the failure or of convergence.
  wasted_steps: Steps taken after it, leaving out shared_steps.
  wasted_share: Those steps as a share of all, from 0 to 1.
  est_wasted_flos: That share of total_flos, itself the Trainer's estimate.
  est_wasted_hours: The time that those steps took if it was measured; else that share of est_hours.
  est_eval_hours: Estimated wall time spent in evaluation.
  shared_steps: For a fork, the steps that it shares with a longer run, which alone counts them.
asserts: [wasted_share between 0 and 1]
topic: cost
traps:
  - est_hours repeats the steps that forks share, and copies have rows. Add up hours in run_usage.
*/
with causes as (
    select
        summary.*,
        least(coalesce(forks.shared_steps, 0), summary.global_step) as own_from_step,
        case
            when summary.verdict = 'failed' then 'failure'
            -- Steps after the last eval of an improving run may well have helped.
            when summary.convergence_state = 'improving' then 'none'
            when summary.converged_step is not null then 'convergence'
        end as cause,
        case cause
            when 'failure' then run_health.first_step
            when 'convergence' then summary.converged_step
        end as wasted_from_step,
        case
            when cause = 'none' or wasted_from_step > summary.global_step then 0
            when wasted_from_step >= 0
                then summary.global_step - greatest(wasted_from_step, own_from_step)
        end as wasted_steps,
        wasted_steps / nullif(summary.global_step, 0) as wasted_share
    from run_summary as summary
    inner join run_health using (run_id)
    left join staging.forks using (run_id)
),

measured as (
    select
        causes.run_id,
        case when wasted_steps > 0 then causes.wall_hours - clock.hours else 0 end as wasted_hours
    from causes
    -- A parent's clock went on while its children trained.
    anti join staging.own_hours using (run_id)
    asof inner join staging.measured_hours as clock
        on causes.run_id = clock.run_id and causes.global_step - causes.wasted_steps >= clock.step
)

select
    run_id,
    run_name,
    cause,
    global_step,
    wasted_from_step,
    wasted_steps,
    wasted_share,
    wasted_share * total_flos as est_wasted_flos,
    est_hours,
    coalesce(measured.wasted_hours, wasted_share * est_hours) as est_wasted_hours,
    eval_time_share,
    eval_time_share * est_hours as est_eval_hours,
    duplicate_of,
    own_from_step as shared_steps,
    hours_basis,
    project
from causes
left join measured using (run_id)
