/*
description: >-
  The completions of a reinforcement run shrank to a fraction of their length, or its entropy did.
  For the entropy it is only info while the reward is still improving.
finding: {name: policy_collapse, severity: warning, priority: 17, info_if: may_be_learning}
per_run: true
vars:
  policy_collapse_share:
    default: 0.2
    description: >-
      A length or an entropy has collapsed once it is under this share of its early level.
*/
select
    run_id,
    signals.halfway_step as first_step,
    signals.last_step,
    signals.signal = 'entropy' and reward.is_improving as may_be_learning,
    format(
        'The {} collapsed from {:.4g} to {:.4g}, as the reward went from {:.4g} to {:.4g}.',
        signals.signal, signals.early_value, signals.late_value,
        reward.sign * reward.early_cost + 0, reward.sign * reward.late_cost + 0
    ) as evidence
from staging.run_signals as signals
inner join staging.series_changes as reward using (run_id)
where
    reward.is_train_series
    and reward.log_key != 'loss'
    and signals.signal in ('completion length', 'entropy')
    and signals.entries >= $verdict_min_points
    and signals.early_value > 0
    and signals.late_value < $policy_collapse_share * signals.early_value
