/*
description: >-
  The checkpoints that another run, an adapter or a link may mean by a path that it names. One row
  per checkpoint folder and role.
materialized: view
unique_key: [path, role]
columns:
  path: The checkpoint folder.
  role: Why it is named; see run_paths.
  named_by: One of those that name it.
*/
-- A path may be relative or from another machine, so it is matched by its end, its tail. Take
-- /data/llm/sft/checkpoint-40. A folder with weights that ends in all of it is the one meant.
-- Failing that, each sft/checkpoint-40 may be; and failing that, each checkpoint-40.
with names as (
    select *, string_split(path, '/') as parts
    from staging.run_paths
    where role not in ('folder', 'output_dir')
),

-- A path may lead on into a checkpoint, to a file or a folder in it.
beginnings as (
    select
        run_id,
        named_by,
        role,
        unnest(list_transform(range(1, len(parts) + 1), lambda n: parts[:n])) as parts
    from names
),

known as (
    select
        files.run_id,
        files.checkpoint_dir as path,
        bool_or(models.availability = 'loads') as has_weights
    from state_files as files
    left join staging.run_models as models
        on files.run_id = models.run_id and files.checkpoint_dir = models.path
    where
        files.is_checkpoint
        and lower(regexp_extract(files.checkpoint_dir, '[^/:]*$'))
        in (select beginnings.parts[-1] from beginnings)
    group by all
    union all
    select run_id, path, weights != 'none' from saved_models
    where kind = 'checkpoint' and not has_state and run_id is not null
),

folders as (
    select run_id, path, split_part(path, '/', -1) as name
    from staging.run_paths
    where role in ('folder', 'output_dir')
),

spellings as (
    select
        known.*,
        string_split(
            folders.path || '/' || lower(ltrim(known.path[length(runs.run_dir) + 1:], '/')), '/'
        ) as parts
    from known
    inner join runs using (run_id)
    inner join folders using (run_id)
),

tails as (
    select distinct
        run_id,
        path,
        has_weights,
        unnest(list_transform(range(1, len(parts) + 1), lambda n: array_to_string(parts[n:], '/')))
            as tail
    from spellings
),

holders as (
    select
        tail,
        bool_or(has_weights) as has_weights,
        case when min(run_id) = max(run_id) then min(run_id) else '' end as only_run_id
    from tails
    group by tail
),

meant as (
    select distinct
        named.run_id,
        named.named_by,
        named.role,
        -- A run may resume from its own checkpoint, but never has that for its base.
        named.role in ('resume', 'best') as may_be_own,
        case
            when
                whole.has_weights
                and (may_be_own or whole.only_run_id is distinct from named.run_id)
                then whole.tail
            when
                (may_be_own and own.run_id is not null)
                or pair.only_run_id != coalesce(named.run_id, '-')
                or named.role = 'best'
                then array_to_string(named.parts[-2:], '/')
            else named.parts[-1]
        end as tail
    from beginnings as named
    left join holders as whole on array_to_string(named.parts, '/') = whole.tail
    left join holders as pair on array_to_string(named.parts[-2:], '/') = pair.tail
    left join folders as own on named.run_id = own.run_id and named.parts[-2] = own.name
),

-- Of two that name a tail, at least one is not the checkpoint's own run, so two are enough.
first_two as (
    select * from meant
    qualify row_number() over (partition by tail, role order by named_by) <= 2
)

select
    tails.path,
    first_two.role,
    min(first_two.named_by) as named_by
from first_two
inner join tails using (tail)
where first_two.run_id is distinct from tails.run_id
group by tails.path, first_two.role
