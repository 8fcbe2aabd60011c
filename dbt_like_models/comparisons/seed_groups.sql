/*
description: >-
  The mean and spread of runs that differ only in seed or fold, and whether the best group's lead is
  more than that noise. One row per project and group.
schema: main
materialized: view
unique_key: [project, group_id]
columns:
  log_key: The metric that most of the project's runs are judged by.
  runs: Runs in the group that have the metric.
  mean: The mean of their best values.
  std: The sample standard deviation; NULL for one run.
  ci_low: Lower end of the 95% interval of the mean, by Student's t.
  ci_high: Its upper end.
  against_best: >-
    best; worse, where Welch's test tells it from the best at 5%; or within noise. NULL where either
    has one run.
  place: The group's place in its project, from 1.
  note: Cautions, with semicolons between.
*/
with scored as (
    select
        repeats.project,
        repeats.group_id,
        repeats.group_name,
        outcomes.log_key,
        count(outcome) as runs,
        avg(outcome order by run_id) as mean,
        avg(cost order by run_id) as mean_cost,
        stddev_samp(outcome order by run_id) filter (abs(outcome) < 1e150) as std,
        std * std / runs as variance_of_mean,
        nullif(concat_ws(
            '; ',
            nullif(count(*) filter (summary.verdict = 'failed'), 0) || ' failed',
            nullif(count(*) filter (summary.status = 'unfinished'), 0) || ' unfinished',
            nullif(count(*) - count(outcome), 0) || ' without an outcome',
            case when bool_or(repeats.seeds_repeat) then 'a seed repeats' end,
            max(outcomes.mismatch)
        ), '') as note
    from staging.repeats
    inner join staging.cohort_outcomes as outcomes using (run_id)
    inner join run_summary as summary using (run_id)
    where outcomes.scope = 'project'
    group by repeats.project, repeats.group_id, repeats.group_name, outcomes.log_key
),

beside_best as (
    select
        *,
        row_number() over by_mean as place,
        mean_cost - first_value(mean_cost) over by_mean as lag_behind,
        first_value(variance_of_mean) over by_mean as best_variance,
        first_value(runs) over by_mean as best_runs,
        -- The degrees of freedom of Welch's test, rounded down to err towards "within noise".
        floor(
            pow(variance_of_mean + best_variance, 2) / nullif(
                pow(variance_of_mean, 2) / nullif(runs - 1, 0)
                + pow(best_variance, 2) / nullif(best_runs - 1, 0),
                0
            ) + 1e-9
        ) as welch_degrees
    from scored
    window by_mean as (partition by project order by mean_cost nulls last, group_id)
)

select
    project,
    group_id,
    group_name,
    log_key,
    runs,
    mean,
    std,
    mean - own.t * sqrt(variance_of_mean) as ci_low,
    mean + own.t * sqrt(variance_of_mean) as ci_high,
    case
        when mean is null then null
        when place = 1 then 'best'
        when lag_behind > welch.t * sqrt(variance_of_mean + best_variance) then 'worse'
        when variance_of_mean + best_variance is not null then 'within noise'
    end as against_best,
    place,
    note
from beside_best
left join staging.t_quantiles as own on own.degrees = least(beside_best.runs - 1, 200)
left join staging.t_quantiles as welch on welch.degrees = least(beside_best.welch_degrees, 200)
