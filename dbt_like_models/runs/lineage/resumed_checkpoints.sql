/*
description: >-
  The checkpoint of another run that a run's log goes on from. The Trainer does not record where it
  resumed, but it copies that checkpoint's log. One row per run and other run.
materialized: table
unique_key: [run_id, parent_run_id]
columns:
  parent_run_id: The run that saved the checkpoint.
  path: The checkpoint folder.
  step: Its step.
  is_certain: >-
    The two runs are no mere twins from one seed, the other is no backup of this one, and the other
    came first.
*/
-- Twins from one seed log equal losses, but never an equal runtime. next_timed_prefix stands for a
-- log up to its next runtime, so two logs that share it are copies up to there.
with prefixes as materialized (
    select
        *,
        first_value(if(is_timed, prefix, null) ignore nulls) over (
            partition by run_id order by log_index rows between 1 following and unbounded following
        ) as next_timed_prefix
    from staging.log_prefixes
    where is_saved
),

saves as (
    select distinct run_id, checkpoint_dir as path, global_step as step
    from state_files
    semi join prefixes using (run_id)
    where is_checkpoint
),

at_each_step as (
    select * from prefixes
    qualify log_index = max(log_index) over (partition by run_id, step)
),

saved_prefixes as (
    select saves.*, logs.log_index, logs.prefix, logs.next_timed_prefix, logs.holds_a_timing
    from saves
    asof inner join at_each_step as logs on saves.run_id = logs.run_id and saves.step >= logs.step
),

facts as (
    select
        run_id,
        runs.run_dir,
        runs.global_step,
        runs.first_ingested_at,
        runs.last_modified_at,
        duplicates.duplicate_of,
        (
            select min(saves.step) from saves
            where saves.run_id = runs.run_id
        ) as first_saved_step,
        (
            select min(paths.path) from staging.run_paths as paths
            where paths.run_id = runs.run_id and paths.role = 'output_dir'
        ) as output_dir
    from runs
    semi join prefixes using (run_id)
    left join staging.duplicates using (run_id)
)

select
    child.run_id,
    saved.run_id as parent_run_id,
    saved.path,
    saved.step,
    coalesce(
        case
            -- In another folder, a shared runtime proves a copied log, unless it is a backup's.
            when child.run_dir != parent.run_dir
                then
                    saved.holds_a_timing
                    and (parent.duplicate_of is null or parent.output_dir != child.output_dir)
            -- In one folder, the fork is the run that came later.
            when child.first_ingested_at != parent.first_ingested_at
                then child.first_ingested_at > parent.first_ingested_at
            else child.last_modified_at > parent.last_modified_at + interval 1 second
        end,
        false
    ) as is_certain
from saved_prefixes as saved
inner join prefixes as shared using (log_index, prefix)
inner join facts as child on shared.run_id = child.run_id
inner join facts as parent on saved.run_id = parent.run_id
where
    child.run_id != parent.run_id
    and child.duplicate_of is null
    and child.global_step > saved.step
    -- Two logs that also share the next timing parted at a later checkpoint.
    and coalesce(shared.next_timed_prefix != saved.next_timed_prefix, true)
    -- A run that saved its own checkpoint by then had no need of the other's.
    and (child.run_dir = parent.run_dir or coalesce(child.first_saved_step > saved.step, true))
qualify
    row_number() over (partition by child.run_id, saved.run_id order by saved.step desc, saved.path)
    = 1
