/*
description: >-
  The checkpoints that something other than their own run needs. One row per such folder.
materialized: view
unique_key: [path]
columns:
  reasons: What needs it, with commas between.
*/
with runs_in_checkpoints as (
    select string_split(run_dir, '/') as parts
    from runs
    where contains(run_dir, 'checkpoint')
),

needs as (
    select
        path,
        case role
            when 'resume' then 'resumed by '
            when 'best' then 'best checkpoint of '
            when 'link' then 'linked from '
            when 'uses' then 'used by '
            else 'base of '
        end || named_by as reason
    from staging.named_checkpoints

    union

    select
        path,
        coalesce(
            'resumed by ' || min(runs.run_name) filter (resumed.is_certain),
            'another run may have resumed from it'
        )
    from staging.resumed_checkpoints as resumed
    inner join runs using (run_id)
    group by path

    union

    select
        unnest(list_transform(range(1, len(parts) + 1), lambda n: array_to_string(parts[:n], '/'))),
        'holds another run or model'
    from runs_in_checkpoints

    union

    select path, 'holds another run or model' from saved_models
    where holds_another
)

select path, string_agg(reason, ', ' order by reason) as reasons
from needs
group by path
