/*
description: >-
  Steps became much slower, and stayed so. Three in four stretches of the run's last quarter are
  slow beside the median of its first quarter. It takes a log that times 12 stretches or more.
finding: {name: slowed_down, severity: warning, priority: 47, casts_doubt_on_weights: false}
per_run: true
vars:
  slow_down_ratio:
    default: 1.5
    description: How many times as long as at first a run's late steps must take.
  slow_down_min_seconds:
    default: 300.0
    description: The time that a slow-down must have cost.
*/
select
    run_id,
    slow_from_step as first_step,
    last_step,
    format(
        'From step {} a step takes {:.3g} s or more, against {:.3g} s at first. It cost {:.2f} h.',
        slow_from_step, late_seconds, early_seconds, extra_seconds / 3600
    ) as evidence
from staging.pace_changes
where
    early_seconds > 0
    and late_seconds >= $slow_down_ratio * early_seconds
    and extra_seconds >= $slow_down_min_seconds
