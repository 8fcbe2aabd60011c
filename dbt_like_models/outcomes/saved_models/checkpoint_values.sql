/*
description: >-
  A run's checkpoints and its final model, valued by each of its series. One row per run, folder
  and log_key.
materialized: table
per_run: true
unique_key: [run_id, path, log_key]
columns:
  step: The step whose metrics speak for the model.
  is_primary: log_key is the run's primary metric.
  shows_progress: log_key is the run's progress_key, by which its own checkpoints are ranked.
  value: The metric at that step, or else at the nearest step measured; NaN once the run has died.
  is_measured: The value is an eval at exactly this step.
  distance: Steps from the model to where the value was taken.
  measured_cost: The cost of an eval at exactly this step, even after a failure.
  cost: The value as a cost; NULL from the step at which the run failed or its loss broke.
*/
with judged as (
    select
        run_id,
        models.path,
        models.valued_step as step,
        models.step is not null as has_known_step,
        series.log_key,
        series.is_primary,
        series.log_key = run_metrics.progress_key as shows_progress
    from staging.run_models as models
    inner join staging.scored_series as series using (run_id)
    inner join staging.run_metrics using (run_id)
),

points as (
    select
        run_id,
        log_key,
        step,
        source,
        arg_max_null(value, log_index) as value,
        arg_max_null(cost, log_index) as cost
    from staging.directed_points
    semi join judged using (run_id, log_key)
    group by run_id, log_key, step, source
),

nearest as (
    select
        judged.*,
        -- A train block ends after the steps that it covers; of two evals, the nearer speaks.
        earlier.step is null or (
            later.step is not null
            and (later.source = 'train' or later.step - judged.step < judged.step - earlier.step)
        ) as takes_later,
        case when takes_later then later.source else earlier.source end as source,
        case when takes_later then later.value else earlier.value end as value,
        case when takes_later then later.cost else earlier.cost end as cost,
        abs(case when takes_later then later.step else earlier.step end - judged.step::double)
            as distance,
        coalesce(has_known_step and earlier.step = judged.step and earlier.source = 'eval', false)
            as is_measured
    from judged
    asof left join points as earlier
        on
            judged.run_id = earlier.run_id
            and judged.log_key = earlier.log_key
            and judged.step >= earlier.step
    asof left join points as later
        on
            judged.run_id = later.run_id
            and judged.log_key = later.log_key
            and judged.step <= later.step
)

select
    run_id,
    nearest.path,
    nearest.step,
    nearest.log_key,
    nearest.is_primary,
    nearest.shows_progress,
    case
        when nearest.step >= logs.death_step then 'nan'::double
        when nearest.step >= logs.unsound_step and not nearest.is_measured then null
        else nearest.value
    end as value,
    nearest.is_measured,
    nearest.distance,
    case when nearest.is_measured then nearest.cost end as measured_cost,
    case
        when nearest.step >= least(logs.death_step, nullif(failures.step, 0)) then null
        when nearest.step >= logs.unsound_step and not nearest.is_measured then null
        else nearest.cost
    end as cost
from nearest
left join staging.non_finite_logs as logs using (run_id)
left join staging.failures using (run_id)
