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
with same_start as materialized (
    select run_id
    from staging.train_stats
    anti join staging.duplicates using (run_id)
    qualify count(*) over (partition by first_digest) > 1
),

entries as (
    select
        run_id,
        log_index,
        step,
        hash(log_index, step, loss, learning_rate, grad_norm) as digest,
        false as is_timed
    from train_logs
    semi join same_start using (run_id)

    union all

    select run_id, log_index, step, hash(log_index, step, log_key, value), metric = 'runtime'
    from evals
    semi join same_start using (run_id)
),

prefixes as (
    select
        run_id,
        log_index,
        max(step) as step,
        sum(sum(digest)) over so_far as prefix,
        bool_or(bool_or(is_timed)) over so_far as holds_a_timing
    from entries
    group by run_id, log_index
    window so_far as (partition by run_id order by log_index)
),

-- Two trainings from one seed can log equal losses, but never equal timings. Without a timing, only
-- runs in one folder are taken to share their steps, and only if they have checkpoints to share.
shared as (
    select
        run_id,
        prefixes.step
    from prefixes
    inner join runs using (run_id)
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
