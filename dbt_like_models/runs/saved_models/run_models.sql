/*
description: >-
  A run's checkpoints that have their state, and its final model, with the step that each holds and
  whether it could be shipped. One row per run and folder.
materialized: table
per_run: true
unique_key: [run_id, path]
vars:
  final_save_seconds:
    default: 3600.0
    description: >-
      How long after a run's end its final model may have been saved before its step is a guess.
columns:
  is_checkpoint: It is a checkpoint, and not the final model.
  step: The step whose weights it holds; NULL for a final model from after the end of the log.
  valued_step: The step whose metrics speak for it. That is step, or else the last in the log.
  step_is_guess: The files of a final model leave room for doubt about its step.
  weights: As in saved_models; NULL for a checkpoint whose files were never listed.
  availability:
    description: >-
      loads; unknown for files that were not listed or have unknown names; elsewhere where the run
      has no weights at all; NULL for a folder that cannot be shipped.
    tests: [{accepted_values: [loads, unknown, elsewhere]}]
*/
with states as (
    select
        run_id,
        checkpoint_dir as path,
        max(global_step) as step
    from state_files
    where is_checkpoint and is_present
    group by run_id, checkpoint_dir
),

saved_along_the_way as (
    select
        run_id,
        path,
        true as is_checkpoint,
        states.step,
        states.step as valued_step,
        false as step_is_guess,
        saved_models.weights,
        saved_models.optimizer_bytes
    from states
    left join saved_models using (run_id, path)
),

finals as (
    select
        final_models.*,
        facts.global_step,
        facts.best_checkpoint_step,
        facts.log_is_cut_short,
        facts.status != 'unfinished' as has_ended,
        state_step is not null and (is_copied_checkpoint or not has_ended) as is_at_its_state,
        coalesce(seconds_after_training < -$copy_margin_seconds, false) as is_left_over,
        coalesce(facts.best_checkpoint_step != facts.global_step, false) as best_is_earlier,
        -- The Trainer copies each checkpoint there, so it may hold any, unless it was saved again.
        pushes_to_hub and state_step is null as may_be_a_pushed_copy,
        not log_is_cut_short and seconds_after_last_write > $final_save_seconds
            as may_be_a_later_training
    from staging.final_models
    inner join staging.run_facts as facts using (run_id)
),

-- A model in the folder of a run that is still training is none of that run's making, or a copy.
saved_at_the_end as (
    select
        run_id,
        path,
        false as is_checkpoint,
        case
            when is_at_its_state then state_step
            when loads_best and best_checkpoint_step is not null then best_checkpoint_step
            when not log_is_cut_short and not is_copied_checkpoint then global_step
        end as step,
        coalesce(step, global_step) as valued_step,
        coalesce(
            step is null
            or may_be_a_pushed_copy
            or may_be_a_later_training
            or seconds_after_training < 0
            or (loads_best is null and best_is_earlier and not is_at_its_state),
            false
        ) as step_is_guess,
        weights
    from finals
    where (has_ended or is_at_its_state) and not is_left_over
),

runs_with_weights as (
    select distinct run_id, true as has_weights
    from saved_models
    where weights != 'none'
),

models as (
    select * from saved_along_the_way
    union all by name
    select * from saved_at_the_end
)

select
    models.*,
    case
        when weights in ('whole', 'sharded', 'adapter', 'fsdp', 'deepspeed') then 'loads'
        when weights is null or weights = 'other' then 'unknown'
        when weights = 'none' and has_weights is null then 'elsewhere'
    end as availability
from models
left join runs_with_weights using (run_id)
