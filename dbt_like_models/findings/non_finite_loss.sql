/*
description: Some train losses are not finite, but later ones are.
finding: {name: non_finite_loss, severity: warning, priority: 35}
per_run: true
*/
select
    run_id,
    first_bad_step as first_step,
    last_bad_step as last_step,
    format('Train loss is not finite in {} of the entries, but recovers.', bad_losses) as evidence
from staging.non_finite_logs
where bad_losses > 0 and not has_died
