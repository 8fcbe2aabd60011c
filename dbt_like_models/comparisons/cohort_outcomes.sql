/*
description: >-
  The one metric that each set of runs is compared by, and each run's value of it. The session's
  variable metric overrides the choice. One row per row of run_cohorts.
materialized: view
unique_key: [run_id, scope]
columns:
  log_key: The metric that most of the set is judged by; NULL if none has one.
  outcome: >-
    The run's best value. For a run that failed from its start, its final one. NULL if it lacks the
    metric.
  cost: The outcome, negated where higher is better.
  has_best: The outcome is a best, and so can take a rank.
  mismatch: Why the set's values may not compare, such as mixed scales.
*/
with cohorts as (
    select * from staging.run_cohorts
),

votes as (
    select
        cohorts.scope,
        cohorts.cohort_id,
        leaderboard.log_key,
        count(*) filter (leaderboard.log_key = coalesce(deciding_metric, 'loss')) as judged_runs,
        count(*) as logging_runs,
        count(*) filter (leaderboard.source != 'train') as evaluated_runs
    from cohorts
    inner join leaderboard using (run_id)
    inner join run_summary using (run_id)
    where
        getvariable('metric') is null
        or getvariable('metric')::varchar
        in (leaderboard.log_key, regexp_replace(leaderboard.log_key, '^eval_', ''))
    group by cohorts.scope, cohorts.cohort_id, leaderboard.log_key
),

-- A name as typed wins: loss is the train loss. Left to choose, evals go before train series.
winners as (
    select scope, cohort_id, log_key
    from votes
    qualify row_number() over (
        partition by scope, cohort_id
        order by
            log_key = getvariable('metric')::varchar desc,
            evaluated_runs >= 2 and judged_runs > 0 desc,
            judged_runs desc,
            logging_runs desc,
            log_key = 'eval_loss' desc,
            log_key asc
    ) = 1
),

mismatches as (
    select
        scope,
        cohort_id,
        nullif(concat_ws(
            '; ',
            case when count(distinct scale) > 1 then 'mixed scales' end,
            case when count(distinct higher_is_better) > 1 then 'mixed directions' end,
            case when count(distinct loss_objective) > 1 then 'mixed objectives' end
        ), '') as mismatch
    from cohorts
    inner join winners using (scope, cohort_id)
    inner join leaderboard using (run_id, log_key)
    group by scope, cohort_id
)

select
    run_id,
    scope,
    cohort_id,
    cohorts.cohort,
    cohorts.split_by,
    log_key,
    leaderboard.source,
    leaderboard.higher_is_better,
    coalesce(
        leaderboard.best_value,
        case when isfinite(leaderboard.final_value) then leaderboard.final_value end
    ) as outcome,
    case when leaderboard.higher_is_better then -outcome else outcome end as cost,
    leaderboard.best_value is not null as has_best,
    mismatches.mismatch
from cohorts
left join winners using (scope, cohort_id)
left join mismatches using (scope, cohort_id)
left join leaderboard using (run_id, log_key)
