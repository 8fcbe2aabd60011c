/*
description: What an ingest tells of the runs at its end. One row per kind of notable run.
materialized: table
unique_key: [rank]
columns:
  rank: How much the kind matters, from 1.
  query: The query that lists these runs.
  what: What they have in common.
  runs: Their number.
  run_name: The run that is given as an example.
  detail: What is notable about that run.
*/
with counted as (
    select * from run_summary
    inner join staging.run_cohorts using (run_id)
    where scope = 'all' and is_counted
),

notable as (
    select
        1 as rank, 'health' as query, 'failed' as what, run_name, main_finding as detail,
        0 as weight
    from counted
    where verdict = 'failed'
    union all
    select
        2, 'best-vs-final', 'ended well past the best eval', run_name,
        format('{} is {:.0f}% worse', log_key, gap_pct), gap_pct
    from best_vs_final_gap
    semi join counted
        on
            best_vs_final_gap.run_id = counted.run_id
            and counted.convergence_state = 'regressed'
    where is_primary and gap_pct is not null
    union all
    select 3, 'health', 'got a warning', run_name, main_finding, 0
    from counted
    where verdict = 'warning'
    union all
    select 4, 'convergence', 'could still improve', run_name, primary_metric, 0
    from counted
    where convergence_state = 'improving'
)

select
    rank,
    query,
    what,
    count(*) as runs,
    first(run_name order by weight desc, run_name asc) as run_name,
    first(detail order by weight desc, run_name asc) as detail
from notable
group by rank, query, what
