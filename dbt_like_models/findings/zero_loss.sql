/*
description: >-
  The train loss ends on exactly 0.0, and did not get there by learning. It dropped straight to 0.0
  and no eval bears that out, or nothing shows that the model was sound. Zeros after such a drop are
  no best.
finding: {name: zero_loss, severity: warning, priority: 15}
per_run: true
*/
with zero_tails as (
    select
        logs.*,
        stats.last_step,
        stats.last_nonzero_loss,
        -- A task that is learned perfectly passes through ever smaller losses on its way.
        is_zero_genuine or coalesce(stats.last_nonzero_loss < $zero_drop_level, false)
            as is_explained
    from staging.non_finite_logs as logs
    inner join staging.train_stats as stats using (run_id)
    where logs.nan_tail_step is null
)

select
    run_id,
    zero_tail_step as first_step,
    last_step,
    format(
        '{} Hidden NaN and masked labels both look like this.',
        if(
            has_dropped_to_zero,
            format('Train loss drops from {:.4g} to 0.0 and stays there.', last_nonzero_loss),
            format('The last {} train losses read 0.0.', zero_tail)
        )
    ) as evidence
from zero_tails
where (has_dropped_to_zero and zero_tail > 1) or (zero_tail >= $lasting_points and not is_explained)
