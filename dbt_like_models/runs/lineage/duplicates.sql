/*
description: >-
  Runs whose whole log is also the log, or the start of the log, of a run in another folder. One
  row per such run.
materialized: table
unique_key: [run_id]
columns:
  duplicate_of:
    description: >-
      run_id of a run elsewhere whose log equals or extends this one, as when a checkpoint was
      copied. Totals across runs leave duplicates out.
    tests: [{relationships: runs.run_id}]
asserts: [duplicate_of != run_id]
*/
-- A duplicate starts as another run does, and its last train entry (without one, any eval) occurs
-- there. Even runs that share a seed have parted by then, so few logs are left to compare in full.
with same_start as materialized (
    select run_id, last_digest
    from staging.train_stats
    qualify count(*) over (partition by first_digest) > 1
),

runs_without_train_log as materialized (
    select run_id
    from runs
    anti join staging.train_stats using (run_id)
),

lone_evals as materialized (
    select distinct hash(log_index, step, log_key, value) as digest
    from evals
    semi join runs_without_train_log using (run_id)
),

sightings as (
    select run_id, hash(log_index, step, loss, learning_rate, grad_norm) as digest
    from train_logs
    semi join same_start using (run_id)
    where digest in (select alike.last_digest from same_start as alike)

    union all

    select run_id, digest
    from evals
    inner join lone_evals on digest = hash(log_index, step, log_key, value)
),

-- A run with a state is compared by that alone, so that a copy made without the logs is found.
candidates as materialized (
    select
        run_id,
        runs.source
    from (
        select distinct run_id
        from sightings
        qualify count(*) over (partition by digest) > 1
    ) as alike
    inner join runs using (run_id)
),

-- These are narrowed by run_id alone, which lets DuckDB skip the rows of all other runs.
numbers as materialized (
    select
        run_id,
        source,
        log_index,
        hash(log_index, step, epoch, loss, learning_rate, grad_norm) as digest
    from train_logs semi join candidates using (run_id)
    union all
    select run_id, source, log_index, hash(log_index, step, epoch, log_key, value)
    from train_metrics semi join candidates using (run_id)
    union all
    select run_id, source, log_index, hash(log_index, step, epoch, log_key, value)
    from evals semi join candidates using (run_id)
    union all
    select run_id, source, log_index, hash(log_index, step, log_key, value)
    from summaries semi join candidates using (run_id)
    union all
    select run_id, candidates.source, log_index, hash(log_index, step, log_key, text)
    from log_notes inner join candidates using (run_id)
),

prefixes as (
    select
        run_id,
        log_index,
        sum(sum(digest)) over (partition by run_id order by log_index) as prefix,
        max(log_index) over (partition by run_id) as last_index
    from numbers
    semi join candidates using (run_id, source)
    group by run_id, log_index
),

-- Of the runs that share a prefix, the longest is the original. Of equals it is the one that was
-- stored first, and then the first by name.
originals as (
    select
        run_id,
        runs.run_dir,
        prefixes.log_index = prefixes.last_index as is_whole_log,
        prefixes.last_index < first_value(prefixes.last_index) over holders as is_shorter,
        first_value(run_id) over holders as original_id,
        first_value(runs.run_dir) over holders as original_dir
    from prefixes
    inner join runs using (run_id)
    left join staging.run_launches using (run_id)
    window holders as (
        partition by
            prefixes.log_index,
            prefixes.prefix,
            -- Event files that began at different times are no copies, whatever their losses.
            case when runs.source != 'state' then run_launches.started_at end
        order by
            prefixes.last_index desc,
            greatest(runs.global_step, run_launches.last_step) desc,
            runs.first_ingested_at asc,
            runs.run_name asc
    )
),

copies as materialized (
    select run_id, original_id, is_shorter
    from originals
    where is_whole_log and original_dir != run_dir
),

-- Until the learning rate first falls, trials with other settings can log the same numbers.
warm_ups as materialized (
    select run_id, copies.original_id
    from train_logs
    inner join copies using (run_id)
    group by all
    having arg_max(train_logs.learning_rate, train_logs.log_index) = max(train_logs.learning_rate)
),

plans as (
    select run_id, source, name, value_number
    from params
    where value_number is not null and source not like '%results.json'
    union all
    select run_id, 'runs' as source, 'max_steps' as name, max_steps
    from runs
),

other_trainings as (
    select warm_ups.run_id
    from warm_ups
    inner join plans as own using (run_id)
    inner join plans as original
        on
            warm_ups.original_id = original.run_id
            and (own.source, own.name) = (original.source, original.name)
    where own.value_number != original.value_number

    union all

    -- A job that died is no copy of one that went on. Had it been resumed, they would be one run.
    select run_id
    from copies
    inner join runs using (run_id)
    inner join launches using (run_id)
    where copies.is_shorter and runs.source != 'state' and launches.end_reason is not null
)

select
    run_id,
    original_id as duplicate_of
from copies
anti join other_trainings using (run_id)
