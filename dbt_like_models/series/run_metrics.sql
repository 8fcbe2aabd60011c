/*
description: The series that speak for a run. One row per run with a series that can be judged.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  primary_key: >-
    The log_key that the run is judged by. It follows from what was logged, and never from how well
    the run did, so that repeats of one experiment share it.
  progress_key: >-
    The series that tells one step of the run from another. It is the primary one, unless that is
    never finite, or is a score that nobody chose and that never changes.
  tracked_key: The log_key that the Trainer chose its best by.
  primary_is_guess: Neither a label nor the Trainer settled it, and the run logged other evals too.
  primary_is_ambiguous: Another metric had an equal claim to be primary.
  score_key: The task's headline score among the evals, whether or not it is primary.
  eval_loss_key: The loss on the validation set, or else on another eval set.
  train_key: The train series that shows progress; the reward, or else the loss.
*/
with smoothed as (
    select run_id, log_key from staging.train_blocks
    where block = 1
),

series as (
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
        smoothed.run_id is not null as has_finite_value
    from staging.metric_names
    left join smoothed using (run_id, log_key)
    left join staging.non_finite_logs using (run_id)
    where
        metric_names.source = 'train'
        and metric_names.higher_is_better is not null
        and (has_finite_value or log_key = 'loss' and non_finite_logs.ends_in_nan)
),

kinds as (
    select
        series.*,
        metric_names.headline_rank,
        -- A choice should rest on the validation set, not on the test set or the train set.
        case
            when source = 'train' or regexp_matches(log_key, '(^|_)train(ing)?_') then 3
            when metric_names.split != 'eval' or regexp_matches(log_key, '_test_') then 2
            when log_key = 'eval_' || metric_names.metric then 0
            when regexp_matches(log_key, '_(val|valid|validation|dev)_') then 0
            else 1
        end as set_rank,
        set_rank <= 1 as is_validation,
        -- Where the training itself stayed finite, an eval that never is says nothing of the run.
        not has_finite_value and non_finite_logs.ends_in_nan is not true as is_broken_measure,
        source = 'eval' and metric_names.headline_rank is not null as is_score,
        source = 'eval' and metric_names.metric = 'loss' as is_eval_loss,
        source = 'train' and log_key = coalesce(objectives.reward_key, 'loss') as is_train_series,
        case
            -- The name as it was logged wins, so that loss is the train loss.
            when log_key = run_labels.metric then 'labelled'
            when log_key = 'eval_' || run_labels.metric then 'labelled without its prefix'
            when series.tracking = 1 then 'named in the arguments'
            when series.tracking = 2 then 'holds best_metric'
            when is_score and is_validation then 'validation score'
            when is_eval_loss and is_validation then 'validation loss'
            when is_score then 'other score'
            when is_eval_loss then 'other eval loss'
            when is_train_series and objectives.reward_key is not null then 'reward'
            when source = 'eval' then 'other eval'
            when is_train_series then 'train loss'
            else 'other train series'
        end as claim
    from series
    inner join staging.metric_names using (run_id, log_key, source)
    inner join staging.run_objectives as objectives using (run_id)
    inner join staging.run_labels using (run_id)
    left join staging.non_finite_logs using (run_id)
),

claims as (
    select
        *,
        list_position(
            [
                'labelled', 'labelled without its prefix', 'named in the arguments',
                'holds best_metric', 'validation score', 'validation loss', 'other score',
                'other eval loss', 'reward', 'other eval', 'train loss', 'other train series'
            ],
            claim
        ) as claim_rank,
        claim like 'labelled%' or tracking is not null as was_chosen,
        (set_rank, coalesce(headline_rank, 1e9), length(log_key), log_key) as preference
    from kinds
),

ranked as (
    select
        *,
        count(*) over (partition by run_id, is_broken_measure, claim) > 1 as shares_claim,
        count(*) over (partition by run_id, is_broken_measure, claim, set_rank, headline_rank) > 1
            as shares_rank,
        row_number() over (
            partition by run_id
            order by is_broken_measure, claim_rank, higher_is_better is null, preference
        ) = 1 as is_primary,
        row_number() over (
            partition by run_id
            order by
                not has_finite_value, is_score and is_constant and not was_chosen,
                claim_rank, higher_is_better is null, preference
        ) = 1 as shows_progress
    from claims
)

select
    run_id,
    max(log_key) filter (is_primary) as primary_key,
    max(log_key) filter (shows_progress) as progress_key,
    arg_min(log_key, (tracking, not shows_progress, preference))
    filter (tracking is not null) as tracked_key,
    bool_or(is_primary and if(was_chosen, shares_claim, shares_rank)) as primary_is_ambiguous,
    primary_is_ambiguous
    or bool_or(is_primary and not was_chosen)
    and count(*) filter (source = 'eval' and has_finite_value) > 1 as primary_is_guess,
    arg_min(log_key, (not was_chosen, preference))
    filter (is_score and has_finite_value) as score_key,
    arg_min(log_key, preference) filter (is_eval_loss) as eval_loss_key,
    max(log_key) filter (is_train_series) as train_key
from ranked
group by run_id
