/*
description: >-
  The name that each run would have had, were it free. A later run in a reused folder is called
  bert@2, and one in another folder gets more of its path. One row per run.
materialized: table
unique_key: [run_id]
columns:
  wanted_name: The run's name without those additions.
  recency: Its place among the runs that wanted this name, from 1 for the one stored last.
  latest_name: The name of the run that was stored last, of those that wanted this one.
*/
with numbered as (
    select
        run_id,
        run_name,
        run_dir,
        top_folder,
        first_ingested_at,
        last_modified_at,
        regexp_extract(run_name, '@\d+$') as suffix
    from runs
),

-- A folder or a file may itself be called pass@5.
numbered_by_their_owner as (
    select run_id from numbered
    where ends_with(run_dir, suffix)
    union
    select run_id from numbered
    inner join state_files using (run_id)
    where contains(state_files.path, suffix || '.')
),

wanted as (
    select
        numbered.*,
        case when owned.run_id is null then suffix else '' end as added,
        left(run_name, length(run_name) - length(added)) as unnumbered,
        instr('/' || unnumbered || '/', '/' || top_folder || '/') as top_folder_at,
        substring(unnumbered, greatest(top_folder_at, 1)) as wanted_name
    from numbered
    left join numbered_by_their_owner as owned on numbered.run_id = owned.run_id
)

select
    run_id,
    run_name,
    wanted_name,
    first_value(run_name) over latest_first as latest_name,
    row_number() over latest_first as recency
from wanted
window latest_first as (
    partition by wanted_name
    order by first_ingested_at desc, last_modified_at desc, length(added) desc, run_name desc
)
