/*
description: One run's series as wide rows, a row for each step, for a spreadsheet or a plot.
params:
  run: {type: run, help: The run.}
  metric: {type: text, default: '*', help: Only series whose log_key matches this glob.}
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
        and (log_key glob getvariable('metric') or log_key glob 'eval_' || getvariable('metric'))
)

-- Where a step logged a key twice, the later value stands.
pivot points
on log_key
using arg_max(value, log_index)
group by step, epoch
order by step
