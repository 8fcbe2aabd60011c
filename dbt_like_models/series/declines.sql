/*
description: >-
  The bad stretch at the end of a primary metric, score or train series that ends short of its best.
  It starts after the last point that was nearer to the best than to the end. One row per such run
  and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  loss_rise_ratio:
    default: 1.5
    description: How many times its earlier level a loss must reach to be a spike or a blow-up.
  min_loss_rise:
    default: 0.1
    description: The least rise in loss, in its own units, that can be a spike or a blow-up.
columns:
  lasting_setback: How much worse the last point is than the best, leaving one bad batch aside.
  good_points: Number of points that were nearer to the best than to the end.
  onset_step: Step of the first entry of the stretch.
  stretch_steps: The steps from the start of its first whole point to the end of the series.
  stretch_points: Number of points in it.
  stretch_entries: Number of logged entries in it.
  worst_cost: Its worst point.
  eval_loss_rose_too: >-
    For the train loss: the eval loss ends far above its best. NULL unless there is an eval on each
    side of the onset.
  eval_loss_stayed_up: That eval loss also lost half of its progress.
*/
with ended_worse as (
    select
        *,
        last_middle_cost - best_cost as lasting_setback,
        -- A point is bad from halfway to the end. After a huge blow-up halfway is huge too, so
        -- there it is bad once it has lost all the progress or doubled.
        best_cost + least(lasting_setback / 2, greatest(progress, abs(best_cost))) as halfway_cost
    from staging.series_changes
    where (shows_progress or is_score or is_train_series) and lasting_setback > least_setback
),

points as (
    select
        points.*,
        points.middle_cost <= series.halfway_cost or points.cost = series.best_cost as is_good,
        max(if(is_good, points.log_index, null)) over (partition by run_id, log_key)
            as last_good_index
    from staging.directed_points as points
    inner join ended_worse as series using (run_id, log_key)
    where points.cost is not null
),

stretches as (
    select
        run_id,
        log_key,
        count(*) filter (is_good) as good_points,
        max(first_step) filter (log_index = last_good_index) as last_good_step,
        max(middle_cost) filter (log_index = last_good_index) as last_good_cost,
        min(first_step) filter (log_index > last_good_index) as first_step,
        min(step) filter (log_index > last_good_index) as first_point_end,
        count(*) filter (log_index > last_good_index) as stretch_points,
        sum(entries) filter (log_index > last_good_index) as stretch_entries,
        max(cost) filter (log_index > last_good_index) as worst_cost
    from points
    group by run_id, log_key
    having stretch_points > 0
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
    inner join stretches using (run_id, log_key)
    inner join ended_worse as series using (run_id, log_key)
    where
        train_entries.step between stretches.last_good_step and stretches.first_point_end
        and series.sign * train_entries.value
        > if(log_key = 'loss', $loss_rise_ratio * stretches.last_good_cost, series.halfway_cost)
    group by run_id, log_key
),

eval_losses as (
    select
        run_id,
        'loss' as log_key,
        last_step,
        first_step,
        setback >= $far_from_best_margin * abs(best_cost) as rose,
        setback >= progress / 2 as stayed_up
    from staging.series_changes
    where is_eval_loss
)

select
    series.run_id,
    series.log_key,
    series.lasting_setback,
    stretches.good_points,
    coalesce(onsets.step, stretches.first_step) as onset_step,
    series.last_step::double - stretches.first_step as stretch_steps,
    stretches.stretch_points,
    stretches.stretch_entries::bigint as stretch_entries,
    stretches.worst_cost,
    eval_losses.rose as eval_loss_rose_too,
    eval_losses.rose and eval_losses.stayed_up as eval_loss_stayed_up
from ended_worse as series
inner join stretches using (run_id, log_key)
left join onsets using (run_id, log_key)
left join eval_losses
    on
        series.run_id = eval_losses.run_id
        and series.log_key = eval_losses.log_key
        and stretches.first_step > eval_losses.first_step
        and stretches.first_step <= eval_losses.last_step
