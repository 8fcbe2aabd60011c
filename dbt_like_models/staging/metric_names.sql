/*
description: What the name of an eval metric says about it. One row per run and eval log_key.
materialized: view
per_run: true
unique_key: [run_id, log_key]
columns:
  higher_is_better: The user's direction, or else that of a well-known name.
  is_bookkeeping: >-
    A runtime, speed, count or reinforcement loss: never a measure of quality, even if tracked.
  is_rate: Some scripts log this metric from 0 to 1 and others from 0 to 100.
*/
with word_lists (kind, words) as (
    values
    ('cost', 'loss, nll, negative log likelihood, cross entropy, perplexity, ppl, bpb, bpc, brier'),
    ('cost', 'mse, rmse, rmsle, mae, squared error, absolute error, edit distance, fid, lpips'),
    ('cost', 'logloss'),
    ('error_rate', 'wer, cer, ter, eer, mape, smape, ece, error'),
    ('gain', 'negative mse, negative rmse, negative mae, neg mse, neg rmse, neg mae, psnr'),
    ('gain', 'neg mean squared error, neg mean absolute error, neg log loss'),
    ('gain', 'reward, rewards margins, objective scores, sequential score'),
    ('rate', 'accuracy, accuracies, acc, exact match, em, f1, f1score, fscore, precision, recall'),
    ('rate', 'sensitivity, specificity, auc, auroc, auprc, ap, map, mrr, ndcg, iou, miou, dice'),
    ('rate', 'rouge, bleu, sacrebleu, meteor, chrf, bertscore, ssim'),
    ('rate', 'matthews correlation, mcc, kappa, pearson, pearsonr, spearman, spearmanr, r2'),
    ('rate', 'r squared, macrof, microf'),
    ('bookkeeping', 'runtime, per second, time, len, length, lengths'),
    ('bookkeeping', 'num tokens, tokens seen, number, support, count, counts, loss scale'),
    ('neutral', 'threshold, std, stderr, kl, entropy, logps, logits, clip ratio, sparsity'),
    ('neutral', 'rewards chosen, rewards rejected, min reward, max reward, non score reward')
),

vocabulary as (
    select
        kind,
        unnest(string_split(words, ', ')) as word
    from word_lists
),

-- A metric measured only after training may be in a results file alone.
mentions as (
    select distinct run_id, log_key, split, metric, 1 as priority
    from evals

    union all

    select run_id, name, split_part(name, '_', 1), regexp_replace(name, '^[a-z]+_', ''), 2
    from params
    where source like '%results.json' and split_part(name, '_', 1) in ('eval', 'test', 'predict')
),

series as (
    select
        run_id,
        log_key,
        arg_min(split, (priority, split)) as split,
        arg_min(metric, (priority, metric)) as metric
    from mentions
    group by run_id, log_key
),

names as (
    select distinct
        log_key,
        metric,
        -- Whole words between spaces; rougeLsum reads as rouge, and map50 as map.
        ' ' || regexp_replace(
            regexp_replace(lower(metric), '[^a-z0-9]+', ' ', 'g'),
            '\b(rouge|bleu)\w+|([a-z]{2})\d+\b',
            '\1\2',
            'g'
        ) || ' ' as spaced
    from series
),

-- The last known word decides: kl_loss is a loss and loss_std is not. Of two that end together
-- the longer does: negative_mse is no mse.
kinds as (
    select
        log_key,
        metric,
        arg_min(kind, (instr(reverse(spaced), reverse(' ' || word || ' ')), -length(word))) as kind
    from names
    inner join vocabulary on contains(spaced, ' ' || word || ' ')
    group by log_key, metric
),

chosen as (
    select
        names.log_key,
        names.metric,
        arg_min(settings.higher_is_better, settings.priority) as higher_is_better
    from names
    inner join staging.direction_settings as settings
        on names.log_key glob settings.pattern or names.metric glob settings.pattern
    group by names.log_key, names.metric
)

select
    run_id,
    log_key,
    series.split,
    metric,
    chosen.higher_is_better is null and coalesce(
        kinds.kind = 'bookkeeping' or (metric = 'loss' and train_stats.reward_key is not null),
        false
    ) as is_bookkeeping,
    case
        when chosen.higher_is_better is not null then chosen.higher_is_better
        when is_bookkeeping then null
        when kinds.kind in ('gain', 'rate') then true
        when kinds.kind in ('cost', 'error_rate') then false
    end as higher_is_better,
    coalesce(kinds.kind in ('rate', 'error_rate'), false) as is_rate
from series
left join kinds using (log_key, metric)
left join chosen using (log_key, metric)
left join staging.train_stats using (run_id)
