/*
description: Some gradient norms are not finite, as when mixed precision skips a step.
finding: {name: skipped_steps, severity: info, priority: 20}
per_run: true
*/
select
    run_id,
    first_bad_step as first_step,
    last_bad_step as last_step,
    format(
        'The gradient norm is not finite in {} of the entries; mixed precision skips such steps.',
        bad_gradients
    ) as evidence
from staging.non_finite_logs
where bad_gradients > 0 and not has_died
