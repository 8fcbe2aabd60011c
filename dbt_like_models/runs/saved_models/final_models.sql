/*
description: >-
  The model in a run's own folder, and when it was saved as against the run's other files. One row
  per run that has one with no piece missing.
materialized: view
per_run: true
unique_key: [run_id]
vars:
  same_save_seconds:
    default: 1.0
    description: >-
      A final model that follows the run's last file by less than this may only have been copied
      after it, and does not show that the run ended.
columns:
  state_step: The step of the run's state beside it, if there is one.
  is_copied_checkpoint: The optimizer's state lies beside it, which save_model never writes.
  pushes_to_hub: The run copies each checkpoint's weights into its folder as it trains.
  loads_best: The run's load_best_model_at_end; NULL where its arguments are not known.
  seconds_after_training: >-
    From the run's last checkpoint or dated log entry to the model; NULL if it has neither.
  seconds_after_last_write: From the last write of any state or log of the run to the model.
  shows_the_end: It was saved after the last checkpoint and log entry, so training has ended.
*/
with settings as (
    select
        run_id,
        bool_or(value_number = 1) filter (name = 'load_best_model_at_end') as loads_best,
        bool_or(name = 'push_to_hub' and value_number = 1)
        and not bool_or(name = 'hub_strategy' and value_text = 'end') as pushes_to_hub
    from run_settings
    where name in ('load_best_model_at_end', 'push_to_hub', 'hub_strategy')
    group by run_id
),

writes as (
    select
        run_id,
        max(modified_at) as last_state_at,
        max(modified_at) filter (is_checkpoint) as last_checkpoint_at
    from state_files
    group by run_id
)

select
    run_id,
    models.path,
    models.weights,
    models.step as state_step,
    coalesce(models.optimizer_bytes > 0, false) as is_copied_checkpoint,
    coalesce(settings.pushes_to_hub, false) as pushes_to_hub,
    settings.loads_best,
    epoch(models.modified_at - greatest(writes.last_checkpoint_at, logs.last_logged_at))
        as seconds_after_training,
    epoch(models.modified_at - greatest(writes.last_state_at, logs.last_written_at))
        as seconds_after_last_write,
    coalesce(
        writes.last_checkpoint_at is not null
        -- A run that was set to stop early is expected to end so, and any later model will do.
        and (
            seconds_after_last_write >= $same_save_seconds
            or (seconds_after_last_write > 0 and contains(runs.extra, 'early_stopping_patience'))
        )
        -- Had training ended, a state at its last step beside the model would say so itself.
        and state_step is distinct from runs.global_step
        and not is_copied_checkpoint
        and settings.pushes_to_hub is not true,
        false
    ) as shows_the_end
from saved_models as models
inner join runs using (run_id)
left join settings using (run_id)
left join writes using (run_id)
left join staging.run_launches as logs using (run_id)
where models.kind = 'final' and models.weights != 'partial'
