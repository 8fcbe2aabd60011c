/*
description: >-
  The reward has no trend beyond its noise, or a preference run never learned to tell the chosen
  answer from the rejected one.
finding: {name: flat_reward, severity: warning, priority: 44}
per_run: true
vars:
  chance_preference:
    default: 0.6
    description: A preference accuracy under this is no better than chance.
*/
with preferences as (
    select
        run_id,
        bool_or(has_improved) as has_improved
    from staging.series_gains
    where regexp_matches(log_key, 'rewards/(margins|accuracies)$')
    group by run_id
)

select
    run_id,
    0 as first_step,
    progress.last_step,
    progress.evidence
from staging.run_progress as progress
inner join staging.run_signals as reward using (run_id)
where reward.signal = 'reward' and reward.entries >= $verdict_min_points and progress.is_flat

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
inner join preferences using (run_id)
where
    accuracy.signal = 'accuracy'
    and accuracy.entries >= $not_learning_min_points
    and accuracy.late_value < $chance_preference
    and not preferences.has_improved
