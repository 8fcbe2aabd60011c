/*
description: >-
  The bad stretch at the end of a series that ends well short of its best. It starts after the last
  point that was nearer to the best than to the end. One row per such run and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  lasting_setback: How much worse the last point is than the best, leaving one bad batch aside.
  good_points: Number of points that were nearer to the best than to the end.
  onset_step: Step of the first entry of the stretch.
  stretch_step: Step at which the stretch's first whole point begins.
  stretch_points: Number of points in it.
  stretch_entries: Number of logged entries in it.
  worst_cost: Its worst point.
*/
with ended_worse as (
    select
        shapes.*,
        last_middle_cost - best_cost as lasting_setback,
        -- A point is bad from halfway to the end. After a huge blow-up halfway is huge too, so
        -- there it is bad once it has lost all the progress or doubled.
        best_cost + least(lasting_setback / 2, greatest(progress, abs(best_cost))) as halfway_cost
    from staging.series_shapes as shapes
    inner join staging.run_metrics as metrics using (run_id)
    where
        log_key in (metrics.primary_key, metrics.score_key, metrics.train_key)
        and lasting_setback > least(progress / 4, abs(best_cost) / 10)
),

last_good_points as (
    select
        run_id,
        log_key,
        count(*) as points,
        max(points.log_index) as log_index,
        arg_max(points.first_step, points.log_index) as first_step,
        arg_max(points.middle_cost, points.log_index) as middle_cost
    from staging.directed_points as points
    inner join ended_worse as series using (run_id, log_key)
    where points.middle_cost <= series.halfway_cost or points.cost = series.best_cost
    group by run_id, log_key
),

stretches as (
    select
        run_id,
        log_key,
        min(points.first_step) as stretch_step,
        min(points.step) as first_point_end,
        count(*) as stretch_points,
        sum(points.entries)::bigint as stretch_entries,
        max(points.cost) as worst_cost
    from staging.directed_points as points
    inner join last_good_points as good using (run_id, log_key)
    where points.log_index > good.log_index and points.cost is not null
    group by run_id, log_key
),

train_entries as (
    select run_id, 'loss' as log_key, step, loss as value
    from train_logs
    semi join ended_worse on train_logs.run_id = ended_worse.run_id and ended_worse.log_key = 'loss'

    union all

    select run_id, log_key, step, value
    from train_metrics
    semi join ended_worse using (run_id, log_key)
),

-- A block hides the entry at which the decline began, so the entries around it are searched.
onsets as (
    select
        run_id,
        log_key,
        min(train_entries.step) as step
    from train_entries
    inner join last_good_points as good using (run_id, log_key)
    inner join stretches using (run_id, log_key)
    inner join ended_worse as series using (run_id, log_key)
    where
        train_entries.step between good.first_step and stretches.first_point_end
        and series.sign * train_entries.value
        > if(log_key = 'loss', $loss_rise_ratio * good.middle_cost, series.halfway_cost)
    group by run_id, log_key
)

select
    run_id,
    log_key,
    ended_worse.lasting_setback,
    good.points as good_points,
    coalesce(onsets.step, stretches.stretch_step) as onset_step,
    stretches.stretch_step,
    stretches.stretch_points,
    stretches.stretch_entries,
    stretches.worst_cost
from ended_worse
inner join last_good_points as good using (run_id, log_key)
inner join stretches using (run_id, log_key)
left join onsets using (run_id, log_key)
