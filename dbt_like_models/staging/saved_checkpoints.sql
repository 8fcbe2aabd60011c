/*
description: >-
  The checkpoints of a run that are on disk, and its reasons to keep each. One row per run and
  checkpoint folder.
materialized: table
per_run: true
unique_key: [run_id, checkpoint_dir]
columns:
  step: The step that the checkpoint was saved at.
  value: The run's primary metric at that step, or else at the nearest step measured.
  is_measured: The value is an eval at exactly this step.
  is_best: No saved checkpoint of the run is better by its primary metric.
  is_unjudged: The run has no metric to compare its checkpoints by.
  is_trainer_best: The Trainer recorded it as best_model_checkpoint.
  is_latest: No saved checkpoint of the run is later.
*/
with saved as (
    select
        run_id,
        checkpoint_dir,
        max(global_step) as step,
        max(checkpoint_bytes) as checkpoint_bytes
    from state_files
    where is_checkpoint and is_present
    group by run_id, checkpoint_dir
),

points as (
    select
        run_id,
        step,
        source,
        arg_max_null(value, log_index) as value,
        arg_max_null(cost, log_index) as cost
    from staging.scored_points
    semi join saved using (run_id)
    where is_primary
    group by run_id, step, source
),

valued as (
    select
        saved.*,
        -- A train block ends after the steps that it covers; of two evals, the nearer speaks.
        earlier.step is null or (
            later.step is not null
            and (later.source = 'train' or later.step - saved.step < saved.step - earlier.step)
        ) as takes_later,
        coalesce(saved.step >= non_finite_logs.death_step, false) as is_dead,
        case
            when is_dead then 'nan'::double
            when takes_later then later.value
            else earlier.value
        end as nearest_value,
        case when is_dead then null when takes_later then later.cost else earlier.cost end
            as nearest_cost,
        coalesce(earlier.step = saved.step and earlier.source = 'eval', false) as is_measured
    from saved
    asof left join points as earlier on saved.run_id = earlier.run_id and saved.step >= earlier.step
    asof left join points as later on saved.run_id = later.run_id and saved.step <= later.step
    left join staging.non_finite_logs on saved.run_id = non_finite_logs.run_id
)

select
    run_id,
    valued.checkpoint_dir,
    valued.step,
    valued.checkpoint_bytes,
    valued.nearest_value as value,
    valued.is_measured,
    valued.nearest_cost is not null and (
        rank() over (partition by run_id order by nearest_cost, not is_measured, valued.step) = 1
        -- An estimate never displaces the best that was measured.
        or is_measured and rank() over (
            partition by run_id, is_measured order by nearest_cost, valued.step
        ) = 1
    ) as is_best,
    not valued.is_dead and count(valued.nearest_value) over (partition by run_id) = 0
        as is_unjudged,
    coalesce(valued.step = run_facts.best_checkpoint_step, false) as is_trainer_best,
    -- A checkpoint with no step may be the latest.
    coalesce(valued.step = max(valued.step) over (partition by run_id), true) as is_latest
from valued
inner join staging.run_facts using (run_id)
