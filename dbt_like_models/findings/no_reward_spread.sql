/*
description: >-
  In the last fifth of the run, nearly every group of completions gets one reward, which gives no
  gradient.
finding: {name: no_reward_spread, severity: info, priority: 10}
per_run: true
vars:
  no_spread_share:
    default: 0.8
    description: The share of groups with equal rewards from which this is reported.
*/
select
    run_id,
    null::bigint as first_step,
    train_stats.last_step,
    format(
        'At the end, {:.0f}% of the groups have no spread in reward, and so teach nothing.',
        100 * signals.late_value
    ) as evidence
from staging.run_signals as signals
inner join staging.train_stats using (run_id)
where
    signals.signal = 'groups with no spread'
    and signals.entries >= $verdict_min_points
    and signals.late_value >= $no_spread_share
