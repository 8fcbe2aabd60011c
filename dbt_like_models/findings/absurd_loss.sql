/*
description: >-
  The mean loss in the summary is absurd or not finite, and no loss was logged before it.
finding: {name: absurd_loss, severity: failed, priority: 47}
per_run: true
vars:
  absurd_loss:
    default: 1000000.0
    description: A mean train loss from which a run that logged nothing else has failed.
*/
with sane_losses as (
    select run_id from staging.train_stats
    where opening_loss is not null
    union all
    select run_id from evals
    where metric = 'loss' and abs(value) < $absurd_loss
)

select
    run_id,
    0 as first_step,
    global_step as last_step,
    format('The summary gives a mean train loss of {:.4g}.', train_loss) as evidence
from runs
anti join sane_losses using (run_id)
where not isfinite(train_loss) or abs(train_loss) >= $absurd_loss
