/*
description: The words and phrases that tell what a metric measures. One row per word.
materialized: table
unique_key: [word]
columns:
  word: In lower case, with spaces for punctuation.
  kind:
    description: >-
      Higher is better for a gain, and for a rate, which runs from 0 to 1 or 100. Lower is better
      for a loss, a cost and an error_rate. neutral has no direction, and bookkeeping says nothing
      of quality.
    tests: [{accepted_values: [gain, rate, loss, cost, error_rate, neutral, bookkeeping]}]
  headline_rank: >-
    For a score that a task is usually reported by, its place among such scores, from 1.
  must_end_name: The word has an everyday meaning too, so it counts only at the end of a name.
*/
-- Where a run logs several headline scores, the one that is listed first speaks for it.
with headline_lists (line, kind, words) as (
    values
    (1, 'gain', 'sequential score, reward, rlhf reward, objective scores'),
    (2, 'rate', 'win rate, winrate, rewards accuracies, combined score'),
    (3, 'rate', 'ndcg 10, ndcg, mrr 10, mrr, hits 10, hits, hit rate, recall 10, cosine ap'),
    (4, 'error_rate', 'wer, word error rate, cer, der, per, mer, eer'),
    (5, 'rate', 'pass 1, pass, bleu 4, bleu, sacrebleu, comet, rougel, rouge l, rougelsum, rouge'),
    (6, 'rate', 'chrf, sari, meteor, bertscore, anls, qwk, spearman, spearmanr, pearson, pearsonr'),
    (7, 'gain', 'cider, bleurt, psnr'),
    (8, 'rate', 'f1, f1score, f1a, fscore, f score, fmeasure, f measure, macrof, microf, map'),
    (9, 'rate', 'miou, iou, dice, jaccard, matthews correlation, matthews, mcc'),
    (10, 'rate', 'exact match, exact, em, accuracy, accuracies, acc, top 1, kappa'),
    (11, 'rate', 'auc, auroc, rocauc, aucroc, auprc, aupr, prauc, average precision, ap'),
    (12, 'cost', 'rmse, mse, mae, rmsle, mase, squared error, absolute error, fid'),
    (13, 'rate', 'r2, r squared, ssim'),
    (14, 'error_rate', 'ter, mape, smape')
),

other_lists (kind, words) as (
    values
    ('loss', 'loss, logloss, nll, negative log likelihood, cross entropy'),
    ('cost', 'perplexity, ppl, bpb, bpc, brier, crps, edit distance, levenshtein, lpips'),
    ('error_rate', 'error, err, ece, wil, charcut'),
    ('gain', 'rewards margins, margin, nist, spice, pesq, sdr'),
    ('gain', 'episode return, episodic return, ep rew mean'),
    ('rate', 'precision, recall, sensitivity, specificity, mar, top 3, top 5, top 10, f2'),
    ('rate', 'token acc, token accuracy, correlation, corr, kendall, kendalltau, mauve, gleu'),
    ('rate', 'frugalscore, stoi, success rate, pass rate, rewards probabilities'),
    ('bookkeeping', 'runtime, per second, time, len, length, lengths, mem, memory'),
    ('bookkeeping', 'num tokens, tokens seen, number, support, count, counts, loss scale'),
    ('neutral', 'threshold, thresh, std, stderr, kl, entropy, logps, logits, clip ratio, sparsity'),
    ('neutral', 'rewards chosen, rewards rejected, non score reward, active dims'),
    ('neutral', 'min reward, max reward, reward min, reward max')
),

all_lists as (
    select * from headline_lists
    union all by name
    select * from other_lists
),

words as (
    select
        kind,
        line,
        unnest(string_split(words, ', ')) as word,
        generate_subscripts(string_split(words, ', '), 1) as place
    from all_lists
)

select
    word,
    kind,
    if(line is null, null, row_number() over (order by line nulls last, place)) as headline_rank,
    word in ('per', 'der', 'mer', 'pass', 'exact', 'margin', 'mar', 'wil') as must_end_name
from words
