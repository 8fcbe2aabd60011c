/*
description: The primary metric stays far worse than its best.
finding: {name: far_from_best, severity: warning, priority: 32}
per_run: true
*/
select
    run_id,
    coalesce(declines.onset_step, shapes.last_step) as first_step,
    shapes.last_step,
    format(
        '{} was {:.4g} at step {}, and has stayed far worse; it ends at {:.4g}.',
        log_key, sign * best_cost, best_step, sign * last_cost + 0
    ) as evidence
from staging.series_shapes as shapes
inner join staging.series_setbacks as setbacks using (run_id, log_key)
inner join staging.run_metrics using (run_id)
left join staging.declines using (run_id, log_key)
where log_key = run_metrics.primary_key and setbacks.stays_far_from_best
