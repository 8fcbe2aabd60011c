/*
description: >-
  Where each run stands on each metric, among all runs and within its project. One row per row of
  leaderboard.
schema: main
materialized: view
unique_key: [run_id, log_key]
columns:
  rank: >-
    From 1, with ties sharing a rank; NULL for a duplicate, an excluded run, or one with no best.
  project_rank: Its rank in its project, where a copy of another project's run counts.
  is_project_metric: >-
    The project is compared by this metric. Its winner has project_rank 1 in such a row.
topic: comparisons
traps:
  - >-
    Each log_key has its own ranks. A project's winner is `where project_rank = 1 and
    is_project_metric`, and runs that tie all have that rank. project_summary names one, and its
    note says if the runs face different tests. rank spans unrelated projects.
*/
with project_metrics as (
    select scope, cohort_id, log_key as project_key from staging.cohort_metrics
    where scope = 'project' and metric_place = 1
),

entries as (
    select
        run_id,
        log_key,
        cohorts.scope,
        log_key = metrics.project_key as is_set_metric,
        case
            when not cohorts.is_counted then null
            when leaderboard.higher_is_better then -leaderboard.best_value
            else leaderboard.best_value
        end as cost,
        case
            when cost is not null
                then rank() over (partition by scope, cohort_id, log_key order by cost nulls last)
        end as place
    from leaderboard
    inner join staging.run_cohorts as cohorts using (run_id)
    left join project_metrics as metrics using (scope, cohort_id)
    where cohorts.scope in ('all', 'project')
),

places as (
    select
        run_id,
        log_key,
        max(place) filter (scope = 'all') as rank,
        max(place) filter (scope = 'project') as project_rank,
        bool_or(is_set_metric is true) as is_project_metric
    from entries
    group by run_id, log_key
)

select
    run_id,
    chosen.run_name,
    chosen.project,
    log_key,
    leaderboard.best_value,
    places.rank,
    places.project_rank,
    places.is_project_metric
from places
inner join leaderboard using (run_id, log_key)
inner join staging.chosen_runs as chosen using (run_id)
