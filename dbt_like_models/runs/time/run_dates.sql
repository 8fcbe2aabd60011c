/*
description: When a run last trained, as far as its logs or its files tell. One row per run.
materialized: table
unique_key: [run_id]
columns:
  last_trained_at: >-
    When it ended or, if unfinished, was last heard from (UTC); NULL where only the times of its
    files could tell, and those look like a copy's.
  date_basis:
    description: >-
      measured, by an event file; checkpoints, where their times are credible; or file, for the
      time of a lone file, which may be that of a copy all the same.
    tests: [{accepted_values: [measured, checkpoints, file]}]
*/
with clues as (
    select
        run_id,
        run_activity.last_heard_at,
        run_launches.last_logged_at,
        paces.looks_copied,
        case
            -- An event file may have ended before a resume that only the checkpoints saw.
            when paces.seconds_per_step is not null and run_launches.last_step < runs.global_step
                then 'checkpoints'
            when run_launches.last_logged_at is not null then 'measured'
            when paces.seconds_per_step is not null then 'checkpoints'
        end as firm_basis
    from runs
    inner join staging.run_activity using (run_id)
    left join staging.run_launches using (run_id)
    left join staging.checkpoint_paces as paces using (run_id)
),

-- Trainings hardly ever end within a second of each other, but copies of their files do.
written_together as (
    select run_id
    from clues
    -- A copy that kept the times of its files says nothing against its original.
    anti join staging.duplicates using (run_id)
    where firm_basis is distinct from 'checkpoints'
    window by_time as (order by last_heard_at, run_id)
    qualify
        least(
            epoch(last_heard_at - lag(last_heard_at) over by_time),
            epoch(lead(last_heard_at) over by_time - last_heard_at)
        ) < $same_save_seconds
)

select
    run_id,
    case
        when firm_basis is not null then firm_basis
        when looks_copied or written_together.run_id is not null then null
        when last_heard_at is not null then 'file'
    end as date_basis,
    case
        when date_basis = 'measured' then last_logged_at
        when date_basis is not null then last_heard_at
    end as last_trained_at
from clues
left join written_together using (run_id)
