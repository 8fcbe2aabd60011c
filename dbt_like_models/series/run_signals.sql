/*
description: >-
  The train series that tell how a preference, reinforcement or distillation run is going. One row
  per such run and signal that it logged.
materialized: table
per_run: true
unique_key: [run_id, signal]
vars:
  kl_limit:
    default: 1.0
    description: The KL per token from which a policy has left its reference.
  kl_completion_factor:
    default: 20.0
    description: How many times kl_limit a KL that is summed over a completion must reach.
  kl_growth:
    default: 10.0
    description: How many times its early level a KL must reach as well, since it grows in any run.
columns:
  signal: >-
    reward, margin, accuracy, KL, groups with no spread, completion length, truncated completions or
    entropy.
  position: The signal's place in that list.
  entries: Number of values logged.
  last_step: Step of the last.
  early_value: Mean of the first fifth of the values; the median for KL, which has outliers.
  late_value: Mean, or for KL the median, of the last fifth.
  peak_value: The highest value.
  halfway_step: First step from which every value is nearer to late_value than to early_value.
  exploded_entries: For the KL of a reinforcement run, the number of values past its limits.
  first_exploded_step: Step of the first of those.
  last_exploded_step: Step of the last of those.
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
    (6, 'completion length', ['completions/mean_length', 'completion_length']),
    (7, 'truncated completions', ['completions/clipped_ratio']),
    (8, 'entropy', ['entropy', 'policy/entropy_avg', 'objective/entropy'])
),

signals as (
    select
        run_id,
        known_keys.position,
        known_keys.signal,
        arg_min(log_key, list_position(known_keys.log_keys, log_key)) as log_key,
        reward_key is not null as has_reward
    from staging.train_keys
    inner join known_keys on list_contains(known_keys.log_keys, log_key)
    inner join staging.run_objectives using (run_id)
    where run_objectives.objective != 'supervised'
    group by run_id, known_keys.position, known_keys.signal, has_reward

    union all

    select run_id, 1, 'reward', reward_key, true
    from staging.run_objectives
    where reward_key is not null
),

logged as (
    select
        signals.*,
        list(train_metrics.value order by train_metrics.log_index) as numbers,
        list(train_metrics.step order by train_metrics.log_index) as steps,
        ceil(len(numbers) / 5)::bigint as fifth
    from signals
    inner join train_metrics using (run_id, log_key)
    where abs(train_metrics.value) < 1e300
    group by run_id, signals.position, signals.signal, log_key, signals.has_reward
),

levels as (
    select
        *,
        if(signal = 'KL', list_median(numbers[:fifth]), list_avg(numbers[:fifth])) as early_value,
        if(signal = 'KL', list_median(numbers[-fifth:]), list_avg(numbers[-fifth:])) as late_value,
        -- PPO and online DPO add KL up over a completion. GRPO takes the mean over its tokens.
        $kl_limit * if(log_key = 'kl', 1, $kl_completion_factor) as kl_limit,
        greatest(kl_limit, $kl_growth * least(early_value, kl_limit)) as exploded_kl,
        signal = 'KL' and has_reward as can_explode
    from logged
),

-- This is a step of its own, or DuckDB would work out the levels again for each value of a list.
passages as (
    select
        *,
        list_where(steps, [can_explode and value >= exploded_kl for value in numbers])
            as exploded_steps,
        [abs(value - early_value) <= abs(value - late_value) for value in numbers] as is_as_early,
        list_position(list_reverse(is_as_early), true) as entries_since_early
    from levels
)

select
    run_id,
    signal,
    position,
    log_key,
    len(numbers) as entries,
    steps[-1] as last_step,
    early_value,
    late_value,
    list_max(numbers) as peak_value,
    steps[least(1 - entries_since_early, -1)] as halfway_step,
    len(exploded_steps) as exploded_entries,
    exploded_steps[1] as first_exploded_step,
    exploded_steps[-1] as last_exploded_step
from passages
