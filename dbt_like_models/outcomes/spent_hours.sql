/*
description: The time and GPUs that each run used, copies included. One row per run.
materialized: table
unique_key: [run_id]
columns:
  est_hours: >-
    Wall time, measured or estimated; NULL if unknown. A fork's leaves out the steps that it shares
    with a longer run, unlike its est_hours in run_summary.
  est_gpu_hours: Those hours times num_gpus; NULL unless both are known.
  est_wasted_hours: The hours after the run had failed or its primary metric had converged.
  waste_cause: failure, convergence, or none while still improving; NULL if flat or too short.
asserts: [est_hours >= 0]
*/
with shared_hours as (
    select waste.run_id, clock.hours
    from waste
    -- A parent's clock went on while its children trained.
    anti join staging.own_hours using (run_id)
    asof inner join staging.measured_hours as clock
        on waste.run_id = clock.run_id and waste.shared_steps >= clock.step
    where waste.shared_steps > 0
),

own as (
    select
        run_id,
        coalesce(waste.shared_steps / nullif(waste.global_step, 0), 0) as shared_share,
        coalesce(waste.est_hours - shared_hours.hours, waste.est_hours * (1 - shared_share))
            as hours,
        waste.est_wasted_hours,
        waste.cause as waste_cause
    from waste
    left join shared_hours using (run_id)
)

select
    run_id,
    summary.run_name,
    summary.project,
    run_dates.last_trained_at,
    run_dates.date_basis,
    own.hours as est_hours,
    summary.hours_basis,
    hyperparameters.num_gpus,
    own.hours * hyperparameters.num_gpus as est_gpu_hours,
    own.est_wasted_hours,
    summary.verdict,
    summary.is_excluded,
    own.waste_cause,
    run_metrics.primary_key as primary_metric
from run_summary as summary
inner join own using (run_id)
left join staging.run_metrics using (run_id)
inner join staging.run_dates using (run_id)
inner join run_hyperparameters as hyperparameters using (run_id)
