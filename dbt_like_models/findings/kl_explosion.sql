/*
description: The policy of a reinforcement run moved very far from its reference.
finding:
  name: kl_explosion
  severity: warning
  priority: 18
  thresholds: [kl_limit, kl_completion_factor, kl_growth]
per_run: true
vars:
  kl_outlier_share:
    default: 0.1
    description: >-
      KL per token has huge outliers that do no harm. So it must be too high in this share of the
      entries, or still at the end.
*/
with explosions as (
    select
        *,
        log_key != 'kl' as is_per_completion,
        exploded_entries >= $kl_outlier_share * entries or last_exploded_step = last_step
            as is_no_outlier
    from staging.run_signals
    where exploded_entries >= $lasting_points
)

select
    run_id,
    first_exploded_step as first_step,
    last_exploded_step as last_step,
    format(
        'KL ({}) began near {:.3g}, but exploded in {} of {} entries, up to {:.3g}.',
        log_key, early_value, exploded_entries, entries, peak_value
    ) as evidence
from explosions
where is_per_completion or is_no_outlier
