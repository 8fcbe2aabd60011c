/*
description: Which saved models on disk to keep and which could go. Advice only.
needs_current_build: true
if_empty: >-
  No checkpoint or final model of the chosen runs was on disk at the last ingest, or none has this
  advice.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  advice:
    type: text
    default: null
    help: Only checkpoints with this advice, which is keep, reclaimable or incomplete.
    one_of: select unnest(['keep', 'reclaimable', 'incomplete'])
*/
select
    run_name,
    step,
    advice,
    reason,
    bytes,
    path,
    primary_metric,
    value,
    weights,
    ended_optimizer_bytes
from checkpoints
semi join staging.chosen_runs using (run_id)
where advice = coalesce($advice, advice)
order by run_name, step, path
