/*
description: The runs of each sweep, best first, with a column for each setting that varies.
numbers_from_text: true
if_empty: No folder holds two runs to compare. -p 'pattern=*' lists runs from different folders.
params:
  pattern:
    type: pattern
    default: null
    help: The runs whose name matches this glob. By default, siblings in a folder.
  metric:
    type: metric
    default: null
    help: The outcome, at its best. By default, the metric that most of the runs are judged by.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from leaderboard
*/
with settings as (
    select
        run_id,
        -- A setting may have the name of one of the other columns.
        if(name in ('run_id', 'run_name', 'verdict', 'log_key', 'outcome'), name || '_', name)
            as name,
        nullif(value_text, '(unset)') as value_text
    from sweep_trials
),

wide as (
    pivot settings
    on name
    using first(value_text)
    group by run_id
)

select
    summary.run_name,
    summary.verdict,
    outcomes.log_key,
    outcomes.outcome,
    wide.* exclude (run_id)  -- noqa: AM04
from staging.cohort_outcomes as outcomes
inner join run_summary as summary using (run_id)
left join wide using (run_id)
where outcomes.scope = 'sweep'
qualify getvariable('pattern') is not null or count(*) over (partition by outcomes.cohort_id) > 1
order by outcomes.cohort, outcomes.cohort_id, outcomes.cost nulls last, summary.run_name
