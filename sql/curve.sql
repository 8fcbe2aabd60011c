/*
description: One run's series as wide rows, a row for each step, for a spreadsheet or a plot.
params:
  run: {type: run, help: The run.}
  metric:
    type: text
    default: null
    help: Only this series; loss gives eval_loss too.
    one_of: >-
      select unnest([log_key, regexp_replace(log_key, '^eval_', '')])
      from (select distinct log_key from staging.series_points)
*/
with points as (
    select
        step,
        log_key,
        log_index,
        value,
        max(epoch) over (partition by step) as epoch
    from staging.series_points
    where
        run_id = getvariable('run')
        and coalesce(log_key in (getvariable('metric'), 'eval_' || getvariable('metric')), true)
)

-- Where a step logged a key twice, the later value stands.
pivot points
on log_key
using arg_max(value, log_index)
group by step, epoch
order by step
