/*
description: >-
  Some train losses are not finite, but later ones are. Or the loss is not finite in the log alone,
  while the gradient norm is finite and the run goes on gaining.
finding: {name: non_finite_loss, severity: warning, priority: 35}
per_run: true
*/
select
    run_id,
    first_bad_step as first_step,
    last_bad_step as last_step,
    format(
        'Train loss is not finite in {} of the entries, but {}.',
        bad_losses, if(ends_in_nan, 'the gradient norm is', 'recovers')
    ) as evidence
from staging.non_finite_logs
where bad_losses > 0 and not has_died
