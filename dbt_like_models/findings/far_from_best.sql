/*
description: The last two evals of the primary metric are both far worse than its best.
finding:
  name: far_from_best
  severity: warning
  priority: 32
  thresholds: [far_from_best_margin]
per_run: true
*/
select
    run_id,
    coalesce(declines.onset_step, last_step) as first_step,
    last_step,
    format(
        '{} was {:.4g} at step {}, and has stayed far worse; it ends at {:.4g}.',
        log_key, sign * best_cost, best_step, sign * last_cost + 0
    ) as evidence
from staging.series_changes
left join staging.declines using (run_id, log_key)
where shows_progress and stays_far_from_best
