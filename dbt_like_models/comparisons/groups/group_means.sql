/*
description: >-
  The mean and spread of each group of repeats, beside those of its project's best group. One row
  per group and metric.
materialized: view
unique_key: [project, group_id, metric_place]
columns:
  runs: Runs in the group that have the metric.
  mean: The mean of their outcomes, as in leaderboard.
  std: The sample standard deviation; NULL for one run.
  place: The group's place in its project, from 1.
  best_runs: The runs of the project's best group.
  best_mean: Its mean.
  best_std: Its standard deviation.
  note: Cautions about its runs, with semicolons between.
*/
with endings as (
    select run_id, verdict, status from run_summary
),

scored as (
    select
        repeats.project,
        repeats.group_id,
        outcomes.metric_place,
        outcomes.log_key,
        count(outcome) as runs,
        avg(outcome order by outcome) as mean,
        avg(cost order by outcome) as mean_cost,
        stddev_samp(outcome order by outcome) filter (abs(outcome) < 1e150) as std,
        nullif(concat_ws(
            '; ',
            nullif(count(*) filter (endings.verdict = 'failed'), 0) || ' failed',
            nullif(count(*) filter (endings.status = 'unfinished'), 0) || ' unfinished',
            nullif(count(*) - count(outcome), 0) || ' without an outcome',
            case when bool_or(repeats.seeds_repeat) then 'a seed repeats' end,
            max(outcomes.mismatch)
        ), '') as note
    from staging.repeats
    inner join staging.cohort_outcomes as outcomes using (run_id)
    inner join endings using (run_id)
    where outcomes.scope = 'project'
    group by repeats.project, repeats.group_id, outcomes.metric_place, outcomes.log_key
)

select
    * exclude (mean_cost),
    row_number() over by_mean as place,
    first_value(runs) over by_mean as best_runs,
    first_value(mean) over by_mean as best_mean,
    first_value(std) over by_mean as best_std
from scored
window by_mean as (partition by project, metric_place order by mean_cost nulls last, group_id)
