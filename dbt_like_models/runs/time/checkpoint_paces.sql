/*
description: >-
  A run's pace by the times of its checkpoints, or why those do not give one. One row per run with
  checkpoints at two steps or more.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  pause_ratio:
    default: 1.5
    description: >-
      How many times slower than usual the steps between two checkpoints must be to hold a pause,
      such as the wait for a resume.
columns:
  seconds_per_step: The mean over the intervals that hold no pause; NULL where doubt is given.
  eval_time_share: The share of those intervals that evals took.
  looks_copied: The files' times may be those of a copy, a clone or a download.
  doubt: Why the times give no pace.
asserts: [seconds_per_step > 0]
*/
-- A pause only ever adds time, so of two middle intervals the faster is the usual one.
with with_usual_pace as (
    select
        *,
        seconds / steps as pace,
        quantile_disc(if(may_be_a_copy, null, pace), 0.5) over (partition by run_id) as usual_pace
    from staging.checkpoint_intervals
),

judged as (
    select
        *,
        not may_be_a_copy and pace <= $pause_ratio * usual_pace as is_steady,
        -- The save that ends a run may follow the one before within seconds, but at the usual pace.
        may_be_a_copy and coalesce($pause_ratio * pace < usual_pace, true) as is_hurried
    from with_usual_pace
),

totals as (
    select
        run_id,
        count(*) filter (is_steady) as steady_intervals,
        sum(seconds order by step) filter (is_steady) as steady_seconds,
        sum(steps) filter (is_steady) as steady_steps,
        sum(eval_seconds order by step) filter (is_steady) as eval_seconds,
        -- Checkpoints that were fetched a few at a time leave long intervals between short ones.
        bool_or(is_out_of_order) or steady_intervals <= 2 * count(*) filter (is_hurried)
            as looks_copied,
        -- A lone interval could be the time between two downloads.
        steady_intervals > 1 or bool_or(is_steady and was_saved_in_place) as is_confirmed
    from judged
    group by run_id
)

select
    run_id,
    looks_copied,
    case
        when looks_copied then 'the times of its checkpoints may be those of a copy'
        when not is_confirmed then 'its checkpoints are too few to show a steady pace'
    end as doubt,
    case when doubt is null then steady_seconds / steady_steps end as seconds_per_step,
    case when doubt is null then eval_seconds / steady_seconds end as eval_time_share
from totals
