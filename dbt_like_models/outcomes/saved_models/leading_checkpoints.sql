/*
description: >-
  Whether a checkpoint leads its run by the primary metric, and by each other eval set. One row per
  run and checkpoint that could be shipped and has a series to be judged by.
materialized: view
per_run: true
unique_key: [run_id, path]
columns:
  is_first: No sound checkpoint of the run is better by its primary metric.
  has_best_eval: Its eval is the best of all, even if that came after a failure.
  has_lowest_eval_loss: It is the best by eval loss, in a run whose primary metric was a guess.
  leading_keys: The log_keys of other eval sets by which it is the best.
*/
with eval_keys as (
    select
        run_id,
        log_key,
        series.metric,
        left(log_key, -length(series.metric)) as eval_set,
        names.headline_rank,
        log_key = run_metrics.progress_key as is_primary,
        -- In mnli_accuracy, a first word of unknown meaning may be the name of a set.
        case
            when names.is_qualified then regexp_extract(series.metric, '^[^_/]+[_/]') else ''
        end as first_word,
        series.metric[length(first_word) + 1:] as measure
    from staging.eval_series as series
    inner join staging.metric_names as names using (run_id, log_key)
    inner join staging.run_metrics using (run_id)
    where series.higher_is_better is not null and log_key != series.metric
),

-- Each other eval set has a say by the primary metric's name, by its headline score and its loss.
sets_evaluated_apart as (
    select run_id, log_key
    from eval_keys
    window run as (partition by run_id)
    qualify
        eval_set != max(eval_set) filter (is_primary) over run
        and (
            metric in ('loss', max(metric) filter (is_primary) over run)
            or row_number() over (
                partition by run_id, eval_set order by headline_rank, metric != 'loss', log_key
            ) = 1
        )
),

-- One evaluation may score several sets: by the primary measure, as in mnli_accuracy and
-- hans_accuracy, or as sentence-transformers does, in keys such as nq_cosine_ndcg@10.
sets_evaluated_together as (
    select run_id, log_key
    from eval_keys
    window run as (partition by run_id)
    qualify
        first_word not in ('', max(first_word) filter (is_primary) over run)
        and (
            -- A key such as nll_loss is a term of the loss, and not another set's.
            (measure = max(measure) filter (is_primary) over run and measure != 'loss')
            or regexp_matches(measure, '^(cosine|dot|pearson|spearman)_') and row_number() over (
                partition by run_id, eval_set, first_word order by headline_rank, log_key
            ) = 1
        )
),

other_set_keys as (
    select run_id, log_key from sets_evaluated_apart
    union
    select run_id, log_key from sets_evaluated_together
),

-- Checkpoints are ranked among those with the same form of weights, and final models take no part.
-- So the best whole model is kept, even where an FSDP checkpoint or an empty folder scored better.
ranked as (
    select
        run_id,
        path,
        log_key,
        valued.shows_progress as is_primary,
        valued.is_measured,
        other_set_keys.log_key is not null as is_another_set,
        log_key = run_metrics.eval_loss_key and run_metrics.primary_is_guess as is_second_opinion,
        cost is not null and (
            -- Checkpoints between two evals borrow one value, and the nearest deserves it most.
            rank() over (series order by cost, distance, valued.step) = 1
            -- An estimate never displaces the best that was measured.
            or is_measured and rank() over (series order by not is_measured, cost, valued.step) = 1
        ) as is_first,
        measured_cost is not null and rank() over (series order by measured_cost, valued.step) = 1
            as has_best_eval
    from staging.checkpoint_values as valued
    inner join staging.run_models as models using (run_id, path)
    inner join staging.run_metrics using (run_id)
    left join other_set_keys using (run_id, log_key)
    where
        models.is_checkpoint
        and models.availability is not null
        and (valued.shows_progress or is_another_set or is_second_opinion)
    window series as (partition by run_id, log_key, models.weights)
)

select
    run_id,
    path,
    bool_or(is_primary and is_first) as is_first,
    bool_or(is_primary and has_best_eval) as has_best_eval,
    bool_or(is_second_opinion and is_first and not is_primary) as has_lowest_eval_loss,
    string_agg(log_key, ' and ' order by log_key) filter (is_another_set and is_first)
        as leading_keys
from ranked
group by run_id, path
