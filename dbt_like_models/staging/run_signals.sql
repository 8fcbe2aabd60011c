/*
description: >-
  The train series that tell how a preference or reinforcement run is going. One row per such run
  and signal that it logged.
materialized: table
per_run: true
unique_key: [run_id, signal]
columns:
  signal: reward, margin, accuracy, KL, groups with no spread, or completion length.
  position: The signal's place in that list.
  entries: Number of values logged.
  early_value: Mean of the first fifth of the values; the median for KL, which has outliers.
  late_value: Mean, or for KL the median, of the last fifth.
*/
-- Where a run logs two keys of one signal, the first that is listed stands for it.
with known_keys (position, signal, log_keys) as (
    values
    (2, 'margin', ['rewards/margins', 'margin']),
    (3, 'accuracy', ['rewards/accuracies', 'accuracy']),
    (4, 'KL', ['objective/kl', 'kl', 'loss/kl']),
    (
        5, 'groups with no spread',
        ['frac_reward_zero_std', 'zero_std_ratio', 'self_distillation/flat_group_fraction']
    ),
    (6, 'completion length', ['completions/mean_length', 'completion_length'])
),

signals as (
    select
        run_id,
        known_keys.position,
        known_keys.signal,
        arg_min(log_key, list_position(known_keys.log_keys, log_key)) as log_key
    from staging.train_keys
    inner join known_keys on list_contains(known_keys.log_keys, log_key)
    inner join staging.run_objectives using (run_id)
    where run_objectives.objective != 'supervised'
    group by run_id, known_keys.position, known_keys.signal

    union all

    select run_id, 1, 'reward', reward_key
    from staging.run_objectives
    where reward_key is not null
),

logged as (
    select
        signals.*,
        list(train_metrics.value order by train_metrics.log_index) as numbers,
        (len(numbers) + 4) // 5 as fifth
    from signals
    inner join train_metrics using (run_id, log_key)
    where abs(train_metrics.value) < 1e300
    group by run_id, signals.position, signals.signal, log_key
)

select
    run_id,
    signal,
    position,
    log_key,
    len(numbers) as entries,
    if(signal = 'KL', list_median(numbers[:fifth]), list_avg(numbers[:fifth])) as early_value,
    if(signal = 'KL', list_median(numbers[-fifth:]), list_avg(numbers[-fifth:])) as late_value
from logged
