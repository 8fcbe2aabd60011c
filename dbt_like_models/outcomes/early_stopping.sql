/*
description: >-
  A replay of the Trainer's EarlyStoppingCallback on each run's primary eval metric. One row per
  run with such evals and patience from 1 to 10.
schema: main
materialized: view
per_run: true
unique_key: [run_id, patience]
vars:
  early_stopping_threshold:
    default: 0.0
    description: The gain that resets patience, for runs that had no callback with its own.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  patience: Evals in a row without a gain after which training stops.
  stop_step: The step at which the callback would have stopped the run; NULL if never.
  steps_saved: Steps that the run took after stop_step; 0 if it would never have stopped.
  est_hours_saved: Wall time of those steps, as measured or else at the run's mean pace.
  best_value: The best value of the whole run, an eval at step 0 aside.
  value_at_stop: The best value up to the stop, which load_best_model_at_end would keep.
  quality_lost: How much worse that is than best_value.
  quality_lost_pct: The loss as a percentage of best_value's size; NULL when that is 0.
asserts: [steps_saved >= 0, quality_lost >= 0]
topic: cost
traps:
  - Each run has ten rows. Filter or group by patience before adding up.
*/
with thresholds as (
    select
        run_id,
        coalesce(
            try_cast(
                regexp_extract(extra, '"early_stopping_threshold":\s*([-+.\deE]+)', 1) as double
            ),
            $early_stopping_threshold
        ) as threshold
    from runs
),

-- An eval on start never becomes the Trainer's best, so it leaves the counter at 0.
compared as (
    select
        run_id,
        log_key,
        points.step,
        points.cost,
        row_number() over run as position,
        min(points.cost) over (run rows between unbounded preceding and 1 preceding) as best_before,
        position = 1 or best_before - points.cost > greatest(thresholds.threshold, 0)
        or (best_before is null and points.cost is not null) as is_gain
    from staging.scored_points as points
    inner join thresholds using (run_id)
    where points.shows_progress and points.source = 'eval' and points.step > 0
    window run as (partition by run_id order by points.log_index)
),

counted as (
    select
        *,
        position - max(case when is_gain then position else 0 end)
            over (partition by run_id order by position) as counter
    from compared
),

stops as (
    select
        run_id,
        counter as patience,
        arg_min(step, position) as stop_step,
        arg_min_null(least(best_before, cost), position) as cost_at_stop
    from counted
    where counter between 1 and 10
    group by run_id, counter
),

measured as (
    select
        stops.run_id,
        stops.patience,
        run_launches.wall_hours - clock.hours as hours_after
    from stops
    inner join staging.run_launches using (run_id)
    asof inner join staging.measured_hours as clock
        on stops.run_id = clock.run_id and stops.stop_step >= clock.step
),

replays as (
    select
        run_id,
        log_key,
        min(cost) as best_cost,
        unnest(range(1, 11)) as patience
    from compared
    group by run_id, log_key
),

outcomes as (
    select
        *,
        case when stops.stop_step is null then replays.best_cost else stops.cost_at_stop end
            as kept_cost
    from replays
    left join stops using (run_id, patience)
)

select
    run_id,
    facts.run_name,
    log_key,
    patience,
    facts.global_step,
    outcomes.stop_step,
    facts.global_step - least(outcomes.stop_step, facts.global_step) as steps_saved,
    coalesce(sign(steps_saved) * measured.hours_after, steps_saved * run_timing.hours_per_step)
        as est_hours_saved,
    case when series.higher_is_better then -1 else 1 end * outcomes.best_cost as best_value,
    case when series.higher_is_better then -1 else 1 end * outcomes.kept_cost as value_at_stop,
    outcomes.kept_cost - outcomes.best_cost as quality_lost,
    100 * quality_lost / nullif(abs(outcomes.best_cost), 0) as quality_lost_pct,
    run_timing.hours_basis,
    run_labels.project
from outcomes
left join measured using (run_id, patience)
inner join staging.scored_series as series using (run_id, log_key)
inner join staging.run_facts as facts using (run_id)
inner join staging.run_labels using (run_id)
left join staging.run_timing using (run_id)
