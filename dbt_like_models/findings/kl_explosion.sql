/*
description: The policy of a reinforcement run moved very far from its reference.
finding: {name: kl_explosion, severity: warning, priority: 18}
per_run: true
vars:
  kl_limit:
    default: 1.0
    description: The KL per token from which a policy has left its reference.
  kl_completion_factor:
    default: 20.0
    description: How many times kl_limit a KL that is summed over a completion must reach.
*/
with kl_entries as (
    select
        run_id,
        log_key,
        train_metrics.log_index,
        train_metrics.step,
        train_metrics.value,
        signals.early_value,
        -- PPO and online DPO add KL up over a completion. GRPO takes the mean over its tokens.
        log_key != 'kl' as is_per_completion,
        $kl_limit * if(is_per_completion, $kl_completion_factor, 1) as too_high,
        -- KL grows from 0 in every run, so a high value must also be a leap from the early ones.
        train_metrics.value >= greatest(too_high, 10 * least(signals.early_value, too_high))
            as has_exploded
    from staging.run_signals as signals
    inner join train_metrics using (run_id, log_key)
    inner join staging.run_objectives using (run_id)
    where signals.signal = 'KL' and run_objectives.reward_key is not null
),

explosions as (
    select
        run_id,
        log_key,
        early_value,
        count(*) as entries,
        count(*) filter (has_exploded) as exploded,
        min(step) filter (has_exploded) as first_step,
        max(step) filter (has_exploded) as last_step,
        max(value) as peak,
        -- The estimate per token has rare, huge outliers that do no harm, so it must stay high.
        is_per_completion
        or exploded >= entries / 10
        or list_bool_and(arg_max(has_exploded, log_index, 3)) as is_no_outlier
    from kl_entries
    group by run_id, log_key, early_value, is_per_completion
)

select
    run_id,
    first_step,
    last_step,
    format(
        'KL ({}) began near {:.3g}, but exploded in {} of {} entries, up to {:.3g}.',
        log_key, early_value, exploded, entries, peak
    ) as evidence
from explosions
where exploded >= 3 and is_no_outlier
