/*
description: >-
  Each saved model's value, and the reasons that its own run has to keep a checkpoint. One row per
  row of run_models.
materialized: table
per_run: true
unique_key: [run_id, path]
columns:
  value: The run's primary metric at that step, or else at the nearest step measured.
  is_to_use: >-
    It is the run's best model that could be shipped; or the latest, if there is no metric to judge
    by and the run has not failed.
  is_unjudged: The run has no metric to compare its models by.
  reasons: Why the run needs the checkpoint, with commas between; NULL if it does not.
*/
with saved as (
    select
        models.*,
        reported.value,
        valued.cost,
        valued.distance,
        coalesce(valued.is_measured, false) as is_measured,
        valued.value is null and count(valued.cost) over run = 0 as is_unjudged,
        is_checkpoint and availability = 'loads' and optimizer_bytes > 0
        and not contains(models.path, '/tmp-checkpoint-') as could_be_resumed,
        -- A checkpoint with no step may be the latest.
        coalesce(models.step = max(models.step) filter (is_checkpoint) over run, true) as is_latest
    from staging.run_models as models
    left join staging.checkpoint_values as valued
        on models.run_id = valued.run_id and models.path = valued.path and valued.shows_progress
    left join staging.checkpoint_values as reported
        on models.run_id = reported.run_id and models.path = reported.path and reported.is_primary
    window run as (partition by models.run_id)
),

suspect_stretches as (
    select run_id, finding, (severity != 'failed', priority, finding) as priority, first_step
    from staging.reported_findings
    semi join saved using (run_id)
    where casts_doubt_on_weights and severity != 'info' and first_step > 0 and not is_explained
),

readings as (
    select run_id, step, source
    from staging.directed_points
    semi join suspect_stretches using (run_id)
    inner join staging.run_metrics using (run_id)
    where log_key = run_metrics.progress_key and source = 'eval'

    union all

    select run_id, step, 'train'
    from train_logs
    semi join suspect_stretches using (run_id)
),

-- A fault shows only at the next entry, so a checkpoint saved just before that may hold it already.
-- So the last checkpoints that a train entry and an eval vouch for are kept as well.
last_sound_steps as (
    select run_id, finding, priority, first_step - 1 as step
    from suspect_stretches

    union all

    select run_id, stretches.finding, stretches.priority, max(readings.step)
    from suspect_stretches as stretches
    inner join readings using (run_id)
    where readings.step < stretches.first_step
    group by run_id, stretches.finding, stretches.priority, readings.source
),

usable as (
    select * from saved
    where is_checkpoint and availability is not null
),

last_sound as (
    select
        bounds.run_id,
        usable.step,
        arg_min(bounds.finding, bounds.priority) as finding
    from last_sound_steps as bounds
    asof inner join usable on bounds.run_id = usable.run_id and bounds.step >= usable.step
    group by bounds.run_id, usable.step
),

standings as (
    select
        saved.*,
        firsts.* exclude (run_id, path),
        last_sound.finding as precedes_finding,
        saved.step = run_facts.best_checkpoint_step as is_trainer_best,
        failures.run_id is not null as has_failed,
        coalesce(failures.step = 0, false) as failed_from_the_start,
        weights not in ('none', 'partial')
        and saved.step = max(saved.step) filter (is_checkpoint) over (partition by run_id, weights)
            as has_last_weights,
        could_be_resumed
        and saved.step = max(saved.step) filter (could_be_resumed) over (partition by run_id)
            as is_last_to_resume_from
    from saved
    left join staging.leading_checkpoints as firsts using (run_id, path)
    left join last_sound using (run_id, step)
    inner join staging.run_facts using (run_id)
    left join staging.failures using (run_id)
)

select
    run_id,
    path,
    step,
    is_checkpoint,
    value,
    is_measured,
    is_unjudged,
    availability is not null
    and if(is_unjudged, not has_failed, cost is not null and not failed_from_the_start)
    and row_number() over (
        partition by run_id
        order by
            availability is null, cost is null, availability != 'loads', not is_measured, cost,
            distance, if(is_unjudged, -step, step), not is_checkpoint, path
    ) = 1 as is_to_use,
    if(is_checkpoint, nullif(concat_ws(
        ', ',
        case
            when is_first and failed_from_the_start then 'least bad'
            when is_first then if(is_measured, 'best saved', 'best saved (estimated)')
            when has_best_eval then 'best eval, though after the failure'
        end,
        case
            when has_lowest_eval_loss and (failed_from_the_start or is_first is not true)
                then 'lowest eval loss'
        end,
        'best by ' || leading_keys,
        'last before ' || precedes_finding,
        case when is_trainer_best then 'Trainer''s best' end,
        case
            when is_latest then 'latest'
            when is_last_to_resume_from then 'last to resume from'
            when has_last_weights then 'last weights'
            when is_unjudged then 'no metric to judge by'
        end
    ), ''), null) as reasons
from standings
