/*
description: >-
  Each run's value of the metric that its set is compared by. One row per counted row of run_cohorts
  and metric of cohort_metrics; a set with no metric has one, in first place.
materialized: view
unique_key: [run_id, scope, metric_place]
columns:
  log_key: The metric that the set is compared by; NULL if it has none.
  outcome: >-
    The run's best value. For a run that failed from its start, its final one. NULL if it lacks the
    metric.
  cost: The outcome, negated where higher is better.
  has_best: The outcome is a best, and so can take a rank.
*/
select
    run_id,
    scope,
    cohort_id,
    cohorts.cohort,
    coalesce(metrics.metric_place, 1) as metric_place,
    log_key,
    leaderboard.source,
    leaderboard.higher_is_better,
    leaderboard.outcome,
    case when leaderboard.higher_is_better then -outcome else outcome end as cost,
    leaderboard.best_value is not null as has_best,
    metrics.mismatch
from staging.run_cohorts as cohorts
left join staging.cohort_metrics as metrics using (scope, cohort_id)
left join leaderboard using (run_id, log_key)
where cohorts.is_counted
