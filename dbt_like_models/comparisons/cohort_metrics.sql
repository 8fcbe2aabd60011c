/*
description: >-
  The metric that each set of runs is compared by: the one that most of them are judged by, or each
  that the session's variable metric names. One row per set and such metric that a run of it has.
materialized: view
unique_key: [scope, cohort_id, metric_place]
columns:
  metric_place: The metric's place in the variable, from 1. Only groups use more than the first.
  log_key: The metric.
  is_judged_by: Some run of the set is itself judged by the metric.
  mismatch: Why the set's values may not compare, such as mixed scales.
*/
with asked as (
    select
        coalesce(try_cast(getvariable('metric') as varchar[]), [getvariable('metric')::varchar])
            as metrics,
        unnest(metrics) as metric,
        generate_subscripts(metrics, 1) as metric_place
),

votes as (
    select
        scope,
        cohort_id,
        log_key,
        count(*) filter (is_counted and is_deciding) as judged_runs,
        count(*) filter (is_counted and (is_deciding or stands_in)) as votes,
        count(*) filter (is_deciding) as votes_with_uncounted,
        count(*) filter (is_counted) as logging_runs,
        count(*) filter (is_counted and source != 'train') as evaluated_runs,
        -- A metric that has one value in every run and at every step cannot choose among them.
        bool_and(stands_still) and count(distinct best_value) < 2 as tells_nothing,
        nullif(concat_ws(
            '; ',
            case when count(distinct scale) filter (is_counted) > 1 then 'mixed scales' end,
            case
                when count(distinct higher_is_better) filter (is_counted) > 1
                    then 'mixed directions'
            end,
            case
                when count(distinct loss_objective) filter (is_counted) > 1 then 'mixed objectives'
            end
        ), '') as mismatch
    from staging.run_cohorts
    inner join staging.metric_votes using (run_id)
    group by scope, cohort_id, log_key
)

-- A name as typed wins: loss is the train loss. Left to choose, evals go before train series.
select
    scope,
    cohort_id,
    asked.metric_place,
    log_key,
    votes.votes > 0 as is_judged_by,
    mismatch
from votes
inner join asked on coalesce(log_key in (asked.metric, 'eval_' || asked.metric), true)
qualify row_number() over (
    partition by scope, cohort_id, asked.metric_place
    order by
        log_key = asked.metric desc,
        tells_nothing asc,
        evaluated_runs >= 2 and votes.votes > 0 desc,
        votes.votes desc,
        judged_runs desc,
        votes_with_uncounted desc,
        logging_runs desc,
        log_key = 'eval_loss' desc,
        log_key asc
) = 1
