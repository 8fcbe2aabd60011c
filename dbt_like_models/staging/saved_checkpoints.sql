/*
description: >-
  The checkpoints of a run that are on disk, and its reasons to keep each. One row per run and
  checkpoint folder.
materialized: table
per_run: true
unique_key: [run_id, checkpoint_dir]
columns:
  value: The run's primary metric at that step, or else at the nearest step measured.
  is_best: No sound checkpoint of the run is better by its primary metric.
  is_least_bad: It would be the best, but the run failed from its start and has none.
  has_best_eval_after_failure: Its eval is the best of all, which casts doubt on the verdict.
  has_lowest_eval_loss: It is the best by eval loss, in a run whose primary metric was a guess.
  precedes_finding: The failure or suspect stretch that it is the last checkpoint before.
  is_unjudged: The run has no metric to compare its checkpoints by.
  is_trainer_best: The Trainer recorded it as best_model_checkpoint.
  is_latest: No saved checkpoint of the run is later.
*/
with ranked as (
    select
        checkpoint_values.*,
        cost is not null and (
            -- Checkpoints between two evals borrow one value, and the nearest deserves it most.
            rank() over (series order by cost, distance, step) = 1
            -- An estimate never displaces the best that was measured.
            or is_measured and rank() over (series order by not is_measured, cost, step) = 1
        ) as is_first,
        measured_cost is not null and rank() over (series order by measured_cost, step) = 1
            as has_best_eval
    from staging.checkpoint_values
    left join staging.run_metrics using (run_id)
    where is_primary or (log_key = run_metrics.eval_loss_key and run_metrics.primary_is_guess)
    window series as (partition by run_id, log_key)
),

saved as (
    select
        *,
        bool_or(is_first and not is_primary) over (partition by run_id, checkpoint_dir)
            as has_lowest_eval_loss
    from ranked
    qualify is_primary
),

-- Findings about which checkpoint is best, or about the job, cast no doubt on the weights.
suspect_stretches as (
    select run_id, finding, priority, first_step
    from run_findings
    semi join saved using (run_id)
    where
        severity != 'info'
        and first_step > 0
        and finding not in (
            'overfit', 'wrong_direction', 'best_not_saved', 'crashed', 'slowed_down'
        )
),

readings as (
    select run_id, step, source
    from staging.scored_points
    where is_primary and source = 'eval'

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

last_sound as (
    select
        bounds.run_id,
        saved.step,
        arg_min(bounds.finding, bounds.priority) as finding
    from last_sound_steps as bounds
    asof inner join saved on bounds.run_id = saved.run_id and bounds.step >= saved.step
    group by bounds.run_id, saved.step
)

select
    run_id,
    saved.checkpoint_dir,
    saved.step,
    saved.checkpoint_bytes,
    saved.value,
    saved.is_measured,
    saved.is_first and coalesce(failures.step != 0, true) as is_best,
    saved.is_first and coalesce(failures.step = 0, false) as is_least_bad,
    saved.has_best_eval and not saved.is_first as has_best_eval_after_failure,
    saved.has_lowest_eval_loss,
    last_sound.finding as precedes_finding,
    saved.value is null and count(saved.cost) over (partition by run_id) = 0 as is_unjudged,
    coalesce(saved.step = run_facts.best_checkpoint_step, false) as is_trainer_best,
    -- A checkpoint with no step may be the latest.
    coalesce(saved.step = max(saved.step) over (partition by run_id), true) as is_latest
from saved
left join last_sound using (run_id, step)
inner join staging.run_facts using (run_id)
left join staging.failures using (run_id)
