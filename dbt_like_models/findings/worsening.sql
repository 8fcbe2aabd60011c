/*
description: The train loss or the reward ends far worse than it once was, short of a failure.
finding:
  name: worsening
  severity: warning
  priority: 20
  explains: [little_progress, flat_reward, far_from_best]
per_run: true
*/
with declined as (
    select
        *,
        -- A reward has no natural zero, so it cannot be compared with its best as a ratio.
        is_far_above_best or log_key != 'loss' as is_large,
        -- One bad block at the end of a noisy run is no trend.
        stretch_points >= 3 or lasting_setback >= greatest(progress, $min_loss_rise) as has_lasted
    from staging.train_declines
    where points >= 8
)

select
    run_id,
    onset_step as first_step,
    last_step,
    evidence
from declined
where
    is_large
    and is_beyond_noise
    and has_lasted
    and evals_rose_too is not false
    and (not evals_kept_gaining or log_key != 'loss')
