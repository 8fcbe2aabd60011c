/*
description: >-
  The points of every series that has a direction: evals during training, and the smoothed train
  series. One row per run, log_key and log_index.
materialized: view
per_run: true
unique_key: [run_id, log_key, log_index]
columns:
  cost: The value, negated where higher is better, so that lower always wins; NULL if not finite.
*/
with points as (
    select run_id, log_key, 'eval' as source, log_index, step, value
    from evals
    where step >= 0 and not is_post_training

    union all

    select run_id, log_key, 'train' as source, log_index, step, value
    from staging.train_blocks
)

select
    run_id,
    log_key,
    source,
    series.is_primary,
    points.log_index,
    points.step,
    points.value,
    case
        when not isfinite(points.value) then null
        when series.higher_is_better then -points.value
        else points.value
    end as cost
from points
inner join staging.scored_series as series using (run_id, log_key, source)
where series.higher_is_better is not null
