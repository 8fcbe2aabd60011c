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
  is_unranked: The project's runs give the metric on different scales, or in different directions.
  lone_leader: For the best group, the best run that beats its mean and is in no group.
  note: Cautions about its runs, with semicolons between.
*/
with outcomes as (
    select cohort_outcomes.*, repeats.group_id, repeats.seeds_repeat
    from staging.cohort_outcomes
    left join staging.repeats using (run_id)
    where cohort_outcomes.scope = 'project'
),

endings as (
    select run_id, run_name, verdict, status from run_summary
),

scored as (
    select
        outcomes.cohort as project,
        outcomes.group_id,
        outcomes.metric_place,
        outcomes.log_key,
        count(outcome) as runs,
        avg(outcome order by outcome) as mean,
        avg(cost order by outcome) as mean_cost,
        stddev_samp(outcome order by outcome) filter (abs(outcome) < 1e150) as std,
        min((cost, endings.run_name)) filter (has_best) as best_run,
        nullif(concat_ws(
            '; ',
            nullif(count(*) filter (endings.verdict = 'failed'), 0) || ' failed',
            nullif(count(*) filter (endings.status = 'unfinished'), 0) || ' unfinished',
            nullif(count(*) - count(outcome), 0) || ' without an outcome',
            case when bool_or(outcomes.seeds_repeat) then 'a seed repeats' end,
            max(outcomes.mismatch)
        ), '') as note,
        coalesce(regexp_matches(max(outcomes.mismatch), 'scales|directions'), false) as is_unranked
    from outcomes
    inner join endings using (run_id)
    group by outcomes.cohort, outcomes.group_id, outcomes.metric_place, outcomes.log_key
),

-- The runs that are in no group have a row of their own here, with no group_id.
beside_lone_runs as (
    select
        *,
        min(best_run) filter (group_id is null) over (partition by project, metric_place)
            as best_lone_run
    from scored
    qualify group_id is not null
)

select
    * exclude (mean_cost, best_run, best_lone_run),
    row_number() over by_mean as place,
    first_value(runs) over by_mean as best_runs,
    first_value(mean) over by_mean as best_mean,
    first_value(std) over by_mean as best_std,
    case when place = 1 and best_lone_run[1] < mean_cost then best_lone_run[2] end as lone_leader
from beside_lone_runs
window by_mean as (partition by project, metric_place order by mean_cost nulls last, group_id)
