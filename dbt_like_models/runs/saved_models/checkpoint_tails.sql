/*
description: >-
  The ends of the paths that a checkpoint goes by: checkpoint-40, sft/checkpoint-40 and so on, from
  its run's folder and from its output_dir. One row per run, checkpoint whose name is in some path
  of run_paths, and such tail.
materialized: table
unique_key: [run_id, path, tail]
columns:
  path: The checkpoint folder, which may have been deleted.
  tail: The last parts of a path to it, spelled as in run_paths.
  has_weights: It is on disk, with weights that load.
*/
with named_parts as (
    select unnest(string_split(path, '/')) as part
    from staging.run_paths
    where role not in ('folder', 'output_dir')
),

ever_saved as (
    select
        files.run_id,
        files.checkpoint_dir as path,
        models.availability = 'loads' as has_weights
    from state_files as files
    left join staging.run_models as models
        on files.run_id = models.run_id and files.checkpoint_dir = models.path
    where files.is_checkpoint
    union all
    select run_id, path, weights not in ('none', 'partial') from saved_models
    where kind = 'checkpoint' and not has_state and run_id is not null
),

spellings as (
    select
        ever_saved.*,
        string_split(
            folders.path || '/' || lower(ltrim(ever_saved.path[length(runs.run_dir) + 1:], '/')),
            '/'
        ) as parts
    from ever_saved
    inner join runs using (run_id)
    inner join staging.run_paths as folders using (run_id)
    where
        folders.role in ('folder', 'output_dir')
        and lower(regexp_extract(ever_saved.path, '[^/:]*$')) in (select part from named_parts)
),

tails as (
    select
        run_id,
        path,
        has_weights,
        unnest(list_transform(range(1, len(parts) + 1), lambda n: array_to_string(parts[n:], '/')))
            as tail
    from spellings
)

select run_id, path, tail, coalesce(bool_or(has_weights), false) as has_weights
from tails
group by run_id, path, tail
