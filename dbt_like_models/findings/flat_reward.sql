/*
description: >-
  The reward never improved. Or a preference run's margin never did, and the chosen answer wins
  little more often than by chance.
finding:
  name: flat_reward
  severity: warning
  priority: 44
  thresholds: [not_learning_min_steps]
per_run: true
vars:
  chance_preference:
    default: 0.6
    description: A preference accuracy under this is no better than chance.
*/
with flat_preferences as (
    select run_id
    from staging.series_changes
    where regexp_matches(log_key, 'rewards/(margins|accuracies)$')
    group by run_id
    having not bool_or(has_improved)
)

select run_id, 0 as first_step, progress.last_step, progress.flat_levels as evidence
from staging.run_progress as progress
inner join staging.run_signals as reward using (run_id)
where
    reward.signal = 'reward'
    and reward.entries >= $verdict_min_points
    and progress.is_flat
    and progress.is_past_warm_up

union all

select
    run_id,
    0,
    progress.last_step,
    format(
        'The reward margin has no trend, and the chosen answer ends up winning {:.0f}% of pairs.',
        100 * accuracy.late_value
    )
from staging.run_progress as progress
inner join staging.run_signals as accuracy using (run_id)
semi join flat_preferences using (run_id)
where
    accuracy.signal = 'accuracy'
    and accuracy.entries >= $not_learning_min_points
    and accuracy.late_value < $chance_preference
    and progress.is_past_warm_up
