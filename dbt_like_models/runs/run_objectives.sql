/*
description: >-
  What a run optimised, told by the keys and settings that only one trainer writes. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  objective: >-
    The trainer's family, such as dpo or grpo; supervised for any other run that logged a loss.
  reward_key: The reward that a reinforcement run is judged by; NULL for other runs.
*/
-- Trainers share most of their keys, so the first mark that fits decides.
with marks (precedence, objective, mark) as (
    values
    -- ms-swift saves the options of every objective, so only rlhf_type tells which it used.
    (0, 'dpo', 'setting rlhf_type=dpo'),
    (0, 'orpo', 'setting rlhf_type=orpo'),
    (0, 'simpo', 'setting rlhf_type=simpo'),
    (0, 'kto', 'setting rlhf_type=kto'),
    (0, 'cpo', 'setting rlhf_type=cpo'),
    (0, 'reward_model', 'setting rlhf_type=rm'),
    (0, 'ppo', 'setting rlhf_type=ppo'),
    (0, 'grpo', 'setting rlhf_type=grpo'),
    (0, 'distillation', 'setting rlhf_type=gkd'),
    (1, 'sdpo', 'self_distillation/reward_mean'),
    (2, 'nash_md', 'rewards/probabilities'),
    (2, 'nash_md', 'mixture_coef'),
    (3, 'xpo', 'loss/xpo'),
    (4, 'online_dpo', 'objective/scores_margin'),
    (5, 'rloo', 'setting rloo_k'),
    (5, 'rloo', 'setting normalize_advantages'),
    (6, 'ppo', 'loss/value_avg'),
    (6, 'ppo', 'env/reward_mean'),
    (6, 'ppo', 'setting stage=ppo'),
    -- The first RLOO trainer logged the keys of PPO, with a value loss that is always 0.
    (7, 'rloo', 'loss/value_avg always 0'),
    (8, 'grpo', 'reward_std'),
    (8, 'grpo', 'reward_group_std'),
    (8, 'grpo', 'reward_trained'),
    (9, 'orpo', 'log_odds_ratio'),
    (9, 'orpo', 'odds_ratio_loss'),
    (10, 'reward_model', 'min_reward'),
    (10, 'reward_model', 'setting stage=rm'),
    (11, 'bco', 'setting min_density_ratio'),
    (11, 'bco', 'delta with rewards/chosen'),
    (12, 'kto', 'setting desirable_weight'),
    (12, 'kto', 'kl with rewards/chosen'),
    (13, 'simpo', 'setting loss_type=simpo'),
    (13, 'dpo', 'setting rpo_alpha'),
    (14, 'cpo', 'setting cpo_alpha'),
    (14, 'cpo', 'nll_loss with rewards/chosen'),
    (15, 'dpo', 'rewards/margins'),
    (15, 'dpo', 'rewards/chosen'),
    (16, 'ppo', 'objective/rlhf_reward'),
    (16, 'ppo', 'objective/scores'),
    (17, 'distillation', 'self_distillation/distillation_loss'),
    (17, 'distillation', 'on_policy_loss'),
    (17, 'distillation', 'jsd'),
    (17, 'distillation', 'teacher_entropy'),
    (17, 'distillation', 'setting lmbda'),
    (17, 'distillation', 'setting teacher_model_name_or_path'),
    (18, 'grpo', 'clip_ratio/region_mean')
),

traits as (
    select
        run_id,
        if(log_key = 'loss/value_avg' and is_always_zero, log_key || ' always 0', log_key) as mark
    from staging.train_keys

    union all

    select run_id, log_key || ' with rewards/chosen'
    from staging.train_keys
    qualify bool_or(log_key = 'rewards/chosen') over (partition by run_id)

    union all

    select
        run_id,
        'setting '
        || if(name in ('stage', 'rlhf_type', 'loss_type'), name || '=' || value_text, name)
    from params
    where source like '%args%'
),

families as (
    select
        run_id,
        arg_min(marks.objective, marks.precedence) as objective
    from traits
    inner join marks using (mark)
    group by run_id
),

reward_keys as (
    select
        run_id,
        log_key,
        list_position(
            [
                'reward', 'objective/rlhf_reward', 'objective/scores', 'objective/model_scores',
                'rewards/probabilities'
            ],
            log_key
        ) as preference,
        regexp_matches(log_key, '(^|/)((mean|avg|total)_rewards?|rewards?([_/](mean|avg))?)$')
        or regexp_matches(log_key, '(^|/)(episode_(reward|return)|episodic_return|ep_rew_mean)$')
            as is_named_a_mean_reward
    from staging.train_keys
),

rewards as (
    select
        run_id,
        arg_min(log_key, (preference, length(log_key), log_key)) as reward_key
    from reward_keys
    left join families using (run_id)
    left join staging.train_stats as stats using (run_id)
    where
        preference is not null
        or is_named_a_mean_reward
        -- The mean reward of a reward model is only the centre of its scale.
        and coalesce(families.objective != 'reward_model', true)
        -- A loss that falls by a third from a real level is a supervised one.
        and not coalesce(
            families.objective is null
            and stats.opening_loss >= 0.1
            and stats.last_nonzero_loss between 0 and stats.opening_loss * 2 / 3,
            false
        )
    group by run_id
),

samplers as (
    select run_id from staging.train_keys
    where log_key = 'completions/mean_length'
)

select
    run_id,
    case
        when families.objective is not null then families.objective
        when rewards.reward_key is not null then 'reinforcement'
        -- TRL's distillation trainer samples completions as GRPO does, but has no reward.
        when samplers.run_id is not null then 'distillation'
        when train_stats.losses > 0 then 'supervised'
    end as objective,
    rewards.reward_key
from runs
left join families using (run_id)
left join rewards using (run_id)
left join samplers using (run_id)
left join staging.train_stats using (run_id)
