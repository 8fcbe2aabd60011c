/*
description: How much worse each run ended than its best eval, largest gap first.
if_empty: >-
  No chosen run evaluated the metric during training. `query convergence` covers train series too.
params:
  metric:
    type: metric
    default: null
    help: An eval metric, such as eval_wer or wer, or all. By default, each run's primary metric.
    one_of: >-
      select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from best_vs_final_gap
      union select 'all'
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
select
    run_name,
    log_key,
    best_value,
    best_step,
    final_value,
    final_step,
    gap,
    gap_pct,
    is_censored,
    steps_after_final
from best_vs_final_gap
semi join staging.chosen_runs using (run_id)
where coalesce($metric in ('all', log_key, regexp_replace(log_key, '^eval_', '')), is_primary)
order by isfinite(final_value), gap_pct desc nulls last, run_name, log_key
