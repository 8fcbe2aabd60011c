/*
description: The series that speak for a run. One row per run with a series that can be judged.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  primary_key: The log_key that the run is judged by.
  tracked_key: The log_key that the Trainer chose its best by.
  primary_is_guess: Neither a label nor the Trainer settled it, and the run logged other evals too.
  primary_is_ambiguous: Another metric had an equal claim to be primary.
  score_key: The task's headline score among the evals, whether or not it is primary.
  train_key: The train series that shows progress; the reward, or else the loss.
*/
with series as (
    select
        run_id,
        log_key,
        'eval' as source,
        higher_is_better,
        tracking,
        points > 0 as has_finite_value,
        is_constant
    from staging.eval_series
    inner join staging.run_labels using (run_id)
    where
        higher_is_better is not null
        or tracking is not null
        or log_key in (run_labels.metric, 'eval_' || run_labels.metric)

    union all by name

    select
        run_id,
        log_key,
        'train' as source,
        metric_names.higher_is_better,
        shapes.run_id is not null as has_finite_value
    from staging.metric_names
    left join staging.series_shapes as shapes using (run_id, log_key, source)
    left join staging.non_finite_logs using (run_id)
    where
        metric_names.source = 'train'
        and metric_names.higher_is_better is not null
        and (has_finite_value or log_key = 'loss' and non_finite_logs.has_died)
),

claims as (
    select
        series.*,
        coalesce(metric_names.split != 'eval', true) as is_other_split,
        metric_names.headline_rank,
        source = 'eval' and metric_names.headline_rank is not null as is_score,
        -- A score that never changes cannot tell one checkpoint from another.
        is_score and not series.is_constant as is_telling_score,
        source = 'eval' and metric_names.metric = 'loss' as is_eval_loss,
        source = 'train' and log_key = coalesce(objectives.reward_key, 'loss') as is_train_series,
        case
            -- The name as it was logged wins, so that loss is the train loss.
            when log_key = run_labels.metric then -1
            when log_key = 'eval_' || run_labels.metric then 0
            when series.tracking is not null then series.tracking
            when is_telling_score and not is_other_split then 3
            when is_eval_loss and not is_other_split then 4
            when is_telling_score then 5
            when is_eval_loss then 6
            when is_train_series and objectives.reward_key is not null then 7
            when source = 'eval' then 8
            when is_train_series then 9
            else 10
        end as claim
    from series
    inner join staging.metric_names using (run_id, log_key, source)
    inner join staging.run_objectives as objectives using (run_id)
    inner join staging.run_labels using (run_id)
),

ranked as (
    select
        *,
        count(*) over (partition by run_id, has_finite_value, claim) > 1 as shares_claim,
        count(*) over (partition by run_id, has_finite_value, claim, headline_rank) > 1
            as shares_rank,
        row_number() over (
            partition by run_id
            order by
                not has_finite_value, claim, is_other_split, higher_is_better is null,
                headline_rank nulls last, log_key != 'eval_loss', length(log_key), log_key
        ) = 1 as is_primary
    from claims
)

select
    run_id,
    max(log_key) filter (is_primary) as primary_key,
    arg_min(log_key, (tracking, not is_primary, headline_rank, log_key))
    filter (tracking is not null) as tracked_key,
    bool_or(is_primary and if(claim <= 2, shares_claim, shares_rank)) as primary_is_ambiguous,
    primary_is_ambiguous
    or bool_or(is_primary and claim > 2)
    and count(*) filter (source = 'eval' and has_finite_value) > 1 as primary_is_guess,
    arg_min(log_key, (tracking is null, is_other_split, headline_rank, length(log_key), log_key))
    filter (is_score and has_finite_value) as score_key,
    max(log_key) filter (is_train_series) as train_key
from ranked
group by run_id
