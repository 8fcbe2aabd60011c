/*
description: >-
  Runs that went on from a checkpoint of a longer run, and so share its first steps. One row per
  such run; a duplicate is no fork.
materialized: table
unique_key: [run_id]
columns:
  shared_steps: The last step at which its log still equals the longer run's.
asserts: [shared_steps > 0]
*/
-- Two trainings from one seed can log equal losses, but never equal timings. Without a timing, only
-- runs in one folder are taken to share their steps, and only if they have checkpoints to share.
with shared as (
    select
        run_id,
        prefixes.step
    from staging.log_prefixes as prefixes
    inner join runs using (run_id)
    anti join staging.duplicates using (run_id)
    qualify row_number() over (
        partition by
            prefixes.log_index,
            prefixes.prefix,
            case
                when holds_a_timing then ''
                when runs.source = 'state' then runs.run_dir
                else runs.run_id
            end
        order by runs.global_step desc, runs.run_name asc
    ) > 1
)

select
    run_id,
    max(step) as shared_steps
from shared
where step > 0
group by run_id
