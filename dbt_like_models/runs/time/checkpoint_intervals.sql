/*
description: >-
  The time from each checkpoint of a run to the next, and whether copying them could explain it. A
  checkpoint that has since been deleted keeps its time. One row per run and saved step after its
  first.
materialized: view
per_run: true
unique_key: [run_id, step]
vars:
  slowest_copy_bytes_per_second:
    default: 5000000.0
    description: >-
      The speed of a slow download. Checkpoints that lie further apart in time than it would take
      are not thought to be copies.
columns:
  step: The step of the later checkpoint.
  steps: The steps since the checkpoint before.
  seconds: The time between the writing of their two states.
  eval_seconds: The logged time of the evals in between; NULL without any.
  is_out_of_order: >-
    The later checkpoint is older than the one before, or its state is older than its weights. The
    Trainer never leaves them so.
  was_saved_in_place: >-
    The later checkpoint's weights, optimizer and state were written in a small part of the
    interval. A copy spends most of the interval on them.
  may_be_a_copy: The interval is too short to have been training, or went mostly on writing files.
asserts: [steps > 0]
*/
with saves as (
    select
        files.run_id,
        files.global_step as step,
        -- A copy of a checkpoint, such as the Hub's last-checkpoint, is the later of the two.
        min({
            'written_at': epoch(files.modified_at),
            'bytes': files.checkpoint_bytes,
            'has_optimizer': models.optimizer_bytes > 0,
            'seconds_after_weights': case
                when models.weights != 'none' then epoch(files.modified_at - models.modified_at)
            end
        }) as save
    from state_files as files
    left join saved_models as models
        on files.run_id = models.run_id and files.checkpoint_dir = models.path
    where files.is_checkpoint and files.global_step > 0 and files.modified_at is not null
    group by files.run_id, files.global_step
),

eval_times as (
    select
        evals.run_id,
        saves.step,
        -- Decimals add up to the same sum in any order.
        sum(try_cast(evals.value as decimal(18, 6)))::double as eval_seconds
    from evals
    asof inner join saves on evals.run_id = saves.run_id and evals.step <= saves.step
    where evals.metric = 'runtime' and not evals.is_post_training
    group by evals.run_id, saves.step
),

intervals as (
    select
        run_id,
        step,
        step - lag(step) over run as steps,
        save['written_at'] - lag(save['written_at']) over run as seconds,
        save['seconds_after_weights'] as saving_seconds,
        save['has_optimizer'] as has_optimizer,
        coalesce(max(save['bytes']) over (partition by run_id), 0) / $slowest_copy_bytes_per_second
            as slow_copy_seconds
    from saves
    window run as (partition by run_id order by step)
    qualify steps is not null
)

select
    run_id,
    step,
    steps,
    seconds,
    eval_times.eval_seconds,
    seconds < -$copy_margin_seconds or coalesce(saving_seconds < -$same_save_seconds, false)
        as is_out_of_order,
    -- File times may be whole seconds, so a save is taken to last at least one.
    coalesce(has_optimizer and saving_seconds >= 0, false)
    and seconds >= 4 * greatest(saving_seconds, $same_save_seconds) as was_saved_in_place,
    seconds < coalesce(eval_times.eval_seconds, 0)
    -- The optimizer is two thirds of a checkpoint, and a copy writes it between the other two.
    or coalesce(saving_seconds > seconds / 2, false)
    or (not was_saved_in_place and seconds < $copy_margin_seconds + slow_copy_seconds)
        as may_be_a_copy
from intervals
left join eval_times using (run_id, step)
