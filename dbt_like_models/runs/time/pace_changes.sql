/*
description: >-
  How long a step took in the first and in the last quarter of a run, and from where it was slower.
  One row per run with at least 12 timed stretches.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  early_seconds: The median time of a step in the first quarter of the stretches.
  late_seconds: The time that three in four stretches of the last quarter exceed.
  slow_from_step: The step that best parts the quick stretches from the slow ones.
  last_step: The last timed step.
  extra_seconds: What the steps since slow_from_step took beyond the early pace.
*/
-- Medians and quartiles pass over the stretches that hold an eval or a save.
with stretches as (
    select
        run_id,
        step,
        steps,
        seconds,
        seconds / steps as pace,
        ntile(4) over (partition by run_id order by step) as quarter
    from staging.step_times
    qualify count(*) over (partition by run_id) >= 12
),

levels as (
    select
        run_id,
        median(pace) filter (quarter = 1) as early_seconds,
        quantile_disc(pace, 0.25) filter (quarter = 4) as late_seconds,
        max(step) as last_step
    from stretches
    group by run_id
),

-- Going back from the end, slow stretches count up and quick ones down. The peak is the change.
remainders as (
    select
        run_id,
        step - steps as from_step,
        sum(sign(2 * pace - early_seconds - late_seconds)) over to_the_end as slow_surplus,
        sum(try_cast(seconds - steps * early_seconds as decimal(18, 3))) over to_the_end as extra
    from stretches
    inner join levels using (run_id)
    where late_seconds > early_seconds
    window to_the_end as (partition by run_id order by step desc)
),

changes as (
    select
        run_id,
        arg_max(from_step, (slow_surplus, from_step)) as slow_from_step,
        arg_max(extra, (slow_surplus, from_step))::double as extra_seconds
    from remainders
    group by run_id
)

select
    run_id,
    levels.early_seconds,
    levels.late_seconds,
    changes.slow_from_step,
    levels.last_step,
    changes.extra_seconds
from levels
left join changes using (run_id)
