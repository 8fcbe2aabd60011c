/*
description: >-
  What each project holds. Excluded runs, and copies of its own runs, count only towards the disk
  space. One row per project.
schema: main
materialized: view
unique_key: [project]
columns:
  runs: Number of runs.
  failed: Those that failed.
  warned: Those that got a warning.
  metric: The metric that most of its runs are judged by.
  best_value: The best value of that metric.
  best_run: The name of the run that reached it.
  est_hours: >-
    Wall time, measured or estimated, of the runs that have one; NULL if none has. Steps that forks
    share count once.
  reclaimable_bytes: Size of the checkpoints that could go; NULL if it has no checkpoints.
  note: What the figures leave out, and why its values may not compare.
  ended_optimizer_bytes: How much of the checkpoints to keep is optimizer state of ended runs.
topic: comparisons
traps:
  - best_value is of each project's own metric.
  - >-
    Do not add up projects, since a copy counts in its own project too. Count runs in run_summary,
    and hours in run_usage.
*/
with disk as (
    select
        chosen.project,
        coalesce(sum(checkpoints.bytes) filter (checkpoints.advice = 'reclaimable'), 0)::bigint
            as reclaimable_bytes,
        sum(checkpoints.ended_optimizer_bytes) filter (checkpoints.advice = 'keep')::bigint
            as ended_optimizer_bytes
    from checkpoints
    inner join staging.chosen_runs as chosen using (run_id)
    group by chosen.project
),

outcomes as (
    select *
    from staging.cohort_outcomes
    where scope = 'project' and metric_place = 1
),

cautions as (
    select cohort_id as project, log_key, string_agg(caution, '; ' order by caution) as cautions
    from staging.metric_cautions
    where scope = 'project'
    group by cohort_id, log_key
),

totals as (
    select
        run_summary.project,
        count(*) filter (is_counted) as runs,
        count(*) filter (is_counted and spent.verdict = 'failed') as failed,
        count(*) filter (is_counted and spent.verdict = 'warning') as warned,
        max(outcomes.log_key) as metric,
        arg_min(outcomes.outcome, (cost, run_summary.run_name)) filter (has_best)
            as best_value,
        arg_min(run_summary.run_name, (cost, run_summary.run_name)) filter (has_best) as best_run,
        sum(spent.est_hours order by run_id) filter (is_counted) as hours,
        count(spent.est_hours) filter (is_counted) as timed_runs,
        count(outcomes.outcome) as runs_with_metric,
        count(*) filter (not is_counted) as uncounted_runs,
        max(outcomes.mismatch) as mismatch
    from staging.run_cohorts as cohorts
    inner join run_summary using (run_id)
    inner join staging.spent_hours as spent using (run_id)
    left join outcomes using (run_id)
    where cohorts.scope = 'project'
    group by run_summary.project
)

select
    totals.project,
    totals.runs,
    totals.failed,
    totals.warned,
    totals.metric,
    totals.best_value,
    totals.best_run,
    totals.hours as est_hours,
    disk.reclaimable_bytes,
    nullif(concat_ws(
        '; ',
        totals.mismatch,
        cautions.cautions,
        case
            when runs_with_metric between 1 and runs - 1 then runs_with_metric || ' with the metric'
        end,
        case when timed_runs between 1 and runs - 1 then timed_runs || ' timed' end,
        nullif(uncounted_runs, 0) || ' duplicate or excluded'
    ), '') as note,
    disk.ended_optimizer_bytes
from totals
left join disk using (project)
left join cautions on totals.project = cautions.project and totals.metric = cautions.log_key
