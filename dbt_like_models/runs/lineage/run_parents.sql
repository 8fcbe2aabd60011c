/*
description: >-
  The run that each run began from, by a path that it names or a log that it goes on from. One row
  per run whose parent can be told.
materialized: table
unique_key: [run_id]
columns:
  parent_run_id:
    description: The run whose saved model this one took as its base, or resumed from.
    tests: [not_null, {relationships: runs.run_id}]
  parent_step: The step of that model; NULL for a final model whose step is not known.
  role: How the parent is known; a role of run_paths, or log.
  is_final_model: The run names the parent's folder, and not a checkpoint or a subfolder in it.
asserts: [parent_run_id != run_id]
*/
with names as (
    select
        *,
        -- A path may lead on to a file or a DeepSpeed folder in the checkpoint.
        regexp_extract(path, '(^|/)checkpoint-\d+(/[^/]*\.[a-z]+|/global_step\d+)?$') as ending,
        try_cast(regexp_extract(ending, '\d+') as bigint) as step,
        string_split(left(path, length(path) - length(ending)), '/') as parts
    from staging.run_paths
    where role in ('resume', 'continues', 'adapter', 'base')
),

-- A model in a folder such as sft/final was saved by the run sft, at an unknown step.
subfolders as (
    select
        regexp_replace(path, '/[^/]*$', '') as holder_dir,
        list(lower(regexp_extract(path, '[^/]*$'))) as names
    from saved_models
    where kind = 'final' and run_id is null
    group by all
),

folders as (
    select
        run_id,
        runs.run_dir,
        paths.role,
        duplicates.duplicate_of is not null as is_copy,
        bool_or(paths.role = 'output_dir') over (partition by run_id) as has_output_dir,
        unnest([null] || coalesce(subfolders.names, [])) as subfolder,
        string_split(concat_ws('/', paths.path, subfolder), '/') as parts
    from staging.run_paths as paths
    inner join runs using (run_id)
    left join subfolders on runs.run_dir = subfolders.holder_dir
    left join staging.duplicates using (run_id)
    where paths.role in ('folder', 'output_dir')
),

-- A path may be relative or from another machine, so it is matched by its end, its tail.
folder_tails as (
    select
        *,
        unnest(list_transform(range(1, len(parts) + 1), lambda n: parts[n:])) as tail
    from folders
    where parts[-1] in (select names.parts[-1] from names)
),

holders as (
    select
        tail,
        arg_min(run_dir, (is_copy, run_dir)) as run_dir,
        count(distinct run_dir) = 1 or count(distinct run_dir) filter (not is_copy) = 1
            as is_unique,
        bool_or(role = 'output_dir' and tail = parts) as is_an_output_dir,
        bool_or(has_output_dir) as has_output_dir,
        bool_or(subfolder is not null) as is_a_subfolder
    from folder_tails
    -- A name such as final, on its own, tells no run from another.
    where subfolder is null or len(tail) > 1
    group by tail
),

name_tails as (
    select *, unnest(list_transform(range(1, len(parts) + 1), lambda n: parts[n:])) as tail
    from names
),

longest_matches as (
    select
        name_tails.*,
        holders.* exclude (tail),
        -- A job most likely ran in a folder above its own, so ./sft would lie in one of those.
        tail = parts and starts_with(child.run_dir, regexp_replace(holders.run_dir, '[^/]*$', ''))
            as is_within_reach,
        -- For /data/llm/sft, the tail llm/sft is close, and sft alone is not.
        len(tail) >= 2 or is_within_reach as is_close,
        -- The folder sft was written as /home/asr/sft, so it is not the one in that path.
        has_output_dir and not is_an_output_dir as was_called_otherwise,
        -- Folders are often called after the model on the Hub that was tuned in them.
        may_be_hub_id and not is_an_output_dir and (has_output_dir or len(tail) < 2)
            as is_likely_hub_id
    from name_tails
    inner join holders using (tail)
    inner join runs as child using (run_id)
    qualify len(tail) = max(len(tail)) over (partition by run_id, role, path)
),

saves as (
    select run_id, global_step as step, true as was_saved, min(modified_at) as saved_at
    from state_files
    where is_checkpoint
    group by run_id, global_step
),

candidates as (
    select
        named.run_id,
        named.role,
        named.path,
        parent.run_id as parent_run_id,
        coalesce(named.step, finals.step) as parent_step,
        named.step is null and not named.is_a_subfolder as is_final_model,
        coalesce(saves.was_saved, finals.run_id is not null) as has_the_model
    from longest_matches as named
    inner join runs as child using (run_id)
    inner join runs as parent on named.run_dir = parent.run_dir
    left join saves on parent.run_id = saves.run_id and named.step = saves.step
    left join staging.run_models as finals
        on
            parent.run_id = finals.run_id
            and not finals.is_checkpoint
            and named.step is null
            and not named.is_a_subfolder
    where
        named.is_unique
        and child.run_dir != parent.run_dir
        and case
            when named.step is null then named.is_close and not named.is_likely_hub_id
            when named.is_close then saves.was_saved or parent.global_step >= named.step
            -- Many folders have a name such as outputs, so nothing may speak against this one.
            else
                saves.was_saved
                and not named.was_called_otherwise
                and coalesce(
                    epoch(saves.saved_at - child.last_modified_at) < $copy_margin_seconds, true
                )
        end
),

-- Where several runs have used the folder, it must be clear which of them saved the model.
by_name as (
    select * from candidates
    window rivals as (partition by run_id, role, path)
    qualify
        count(*) over rivals = 1
        or (has_the_model and count(*) filter (has_the_model) over rivals = 1)
),

by_log as (
    select run_id, 'log' as role, parent_run_id, step as parent_step, false as is_final_model
    from staging.resumed_checkpoints
    where is_certain
),

links as (
    select * from by_name
    union all by name
    select * from by_log
)

select run_id, parent_run_id, parent_step, role, is_final_model
from links
qualify row_number() over (
    partition by run_id
    order by
        list_position(['resume', 'log', 'continues', 'adapter', 'base'], role),
        parent_step desc,
        parent_run_id asc,
        is_final_model asc
) = 1
