/*
description: >-
  How much worse the last eval of training is than the best. One row per run and eval log_key that
  has a direction.
schema: main
materialized: table
per_run: true
unique_key: [run_id, log_key]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  higher_is_better: {description: Which way is better., tests: [not_null]}
  gap_pct: The gap as a percentage of the best value's size; NULL when that is 0.
  steps_past_best: Steps from the best eval to the final one.
  steps_after_final: Steps trained after the final eval, and so never evaluated.
  is_censored: The run is unfinished or its log is cut short, so its final value may be missing.
asserts: [gap >= 0, isfinite(best_value)]
topic: results
traps:
  - >-
    gap is 0 or more, whichever way is better, and NULL for a run that ended on NaN or has no best.
    is_primary gives at most one row a run.
  - gap_pct is huge where the best is near 0, so take its median and not its mean.
*/
select
    run_id,
    facts.run_name,
    series.log_key,
    series.is_primary,
    series.higher_is_better,
    series.best_value,
    series.best_step,
    series.final_value,
    series.final_step,
    series.gap,
    100 * series.gap / nullif(abs(series.best_value), 0) as gap_pct,
    series.final_step - series.best_step as steps_past_best,
    facts.global_step - least(series.final_step, facts.global_step) as steps_after_final,
    facts.is_censored,
    run_labels.project
from staging.scored_series as series
inner join staging.run_facts as facts using (run_id)
inner join staging.run_labels using (run_id)
where series.source = 'eval' and series.higher_is_better is not null
