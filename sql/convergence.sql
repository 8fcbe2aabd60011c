/*
description: When each run stopped getting better, and how many steps it took after that.
if_empty: No chosen run logged the metric, or any series with a direction, during training.
params:
  metric:
    type: metric
    default: null
    help: A metric, such as eval_wer or loss, or all. By default, each run's primary metric.
    one_of: >-
      select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from convergence
      union select 'all'
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
select
    run_name,
    log_key,
    state,
    converged_step,
    step_to_90pct,
    steps_after_convergence
from convergence
semi join staging.chosen_runs using (run_id)
where
    case
        when $metric is null then is_primary
        when $metric in (select known.log_key from convergence as known) then log_key = $metric
        else $metric = 'all' or log_key = 'eval_' || $metric
    end
order by run_name, log_key
