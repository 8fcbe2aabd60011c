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
-- A path may lead on into a checkpoint, so each of its beginnings is tried: a, a/b and a/b/c.
with path_beginnings as (
    select
        run_id,
        named_by,
        role,
        unnest(list_transform(
            range(1, len(string_split(path, '/')) + 1), lambda n: string_split(path, '/')[:n]
        )) as parts
    from staging.run_paths
    where role not in ('folder', 'output_dir')
),

run_folders as (
    select run_id, role, string_split(path, '/') as parts
    from staging.run_paths
    where role in ('folder', 'output_dir')
),

known_tails as (
    select
        tail,
        bool_or(has_weights) as has_weights,
        min(run_id) as first_run_id,
        max(run_id) as last_run_id
    from staging.checkpoint_tails
    group by tail
),

-- A path may be relative or from another machine, so it is matched by its end, its tail. Take
-- /data/llm/sft/checkpoint-40. A folder with weights that ends in all of it is the one meant.
-- Failing that, each sft/checkpoint-40 may be; and failing that, each checkpoint-40.
longest_tails as (
    select
        named.run_id,
        named.named_by,
        named.role,
        -- A run may resume from its own checkpoint, but never has that for its base.
        named.role in ('resume', 'best') as may_be_own,
        whole_path.first_run_id = named.run_id and whole_path.last_run_id = named.run_id
            as whole_path_is_only_own,
        last_two.first_run_id = named.run_id and last_two.last_run_id = named.run_id
            as last_two_are_only_own,
        case
            when whole_path.has_weights and (may_be_own or whole_path_is_only_own is not true)
                then whole_path.tail
            when
                (may_be_own and own_folder.run_id is not null)
                or (last_two.tail is not null and last_two_are_only_own is not true)
                or named.role = 'best'
                then array_to_string(named.parts[-2:], '/')
            else named.parts[-1]
        end as tail
    from path_beginnings as named
    left join known_tails as whole_path on array_to_string(named.parts, '/') = whole_path.tail
    left join known_tails as last_two on array_to_string(named.parts[-2:], '/') = last_two.tail
    left join run_folders as own_folder
        on named.run_id = own_folder.run_id and named.parts[-2] = own_folder.parts[-1]
),

-- A path that fits another folder whole may still have led, through a link, to the run next door.
sibling_tails as (
    select
        run_id,
        named.named_by,
        named.role,
        array_to_string(own_folder.parts[:-2] || named.parts[-2:], '/') as tail
    from path_beginnings as named
    inner join run_folders as own_folder using (run_id)
    where own_folder.role = 'folder' and len(named.parts) >= 2
),

meant_tails as (
    select run_id, named_by, role, tail from longest_tails
    union
    select run_id, named_by, role, tail from sibling_tails
),

-- A thousand runs may name a tail that fits a thousand checkpoints. Of two that name it, at least
-- one is not the checkpoint's own run, so two are enough.
two_for_each_tail as (
    select * from meant_tails
    qualify row_number() over (partition by tail, role order by named_by) <= 2
)

select
    tails.path,
    meant.role,
    min(meant.named_by) as named_by
from two_for_each_tail as meant
inner join staging.checkpoint_tails as tails using (tail)
where meant.run_id is distinct from tails.run_id
group by tails.path, meant.role
