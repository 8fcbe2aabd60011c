/*
description: >-
  How much each setting of a sweep mattered, and which others vary as one with it. One row per sweep
  and setting of sweep_trials.
materialized: view
unique_key: [sweep_id, name]
columns:
  lead_name: The setting that stands for all those that vary as one with this.
  n: Runs with an outcome and a number for the setting.
  rank_corr: Spearman's correlation of the setting with the outcome, from 3 runs.
  effect: >-
    The share of the outcome's variance that the setting explains, less what chance would explain;
    from 0 to 1. NULL with too few runs to tell.
  scored_runs: Runs with the setting and an outcome.
  levels: The number of values that the setting takes in those runs.
*/
with trials as (
    select
        *,
        min(run_id) over (partition by sweep_id, name, level) as first_of_level,
        dense_rank() over (partition by sweep_id, name order by value_number) as rank_up,
        dense_rank() over (partition by sweep_id, name order by value_number desc) as rank_down
    from sweep_trials
),

-- Two settings vary as one if they part the runs alike. Any two that give each run a value of its
-- own do that, so they must also put the runs in the same order, or in the opposite one.
signatures as (
    select
        sweep_id,
        name,
        bool_or(source in ('label', 'trial_params')) as was_chosen,
        case
            when count(distinct level) < count(*) or count(*) = 2
                then string_agg(run_id || first_of_level, '' order by run_id)
            when count(value_number) < count(*) then name
            else least(
                string_agg(run_id || ':' || rank_up, ',' order by run_id),
                string_agg(run_id || ':' || rank_down, ',' order by run_id)
            )
        end as signature
    from trials
    group by sweep_id, name
),

-- Spearman's correlation is Pearson's on ranks, where ties share their mean rank.
scored as (
    select
        *,
        rank() over (setting order by value_number)
        + count(*) over (partition by sweep_id, name, value_number) / 2 as setting_rank,
        rank() over (setting order by outcome)
        + count(*) over (partition by sweep_id, name, outcome) / 2 as outcome_rank,
        -- Scaled to at most 1, so that no square overflows.
        outcome / greatest(max(abs(outcome)) over setting, 1e-300) as scaled
    from trials
    where outcome is not null
    window setting as (partition by sweep_id, name)
),

deviations as (
    select
        *,
        setting_rank - avg(setting_rank) over (partition by sweep_id, name) as from_middle,
        scaled - avg(scaled) over (partition by sweep_id, name) as from_all,
        scaled - avg(scaled) over (partition by sweep_id, name, level) as from_level
    from scored
),

effects as (
    select
        sweep_id,
        name,
        count(*) as scored_runs,
        count(distinct level) as levels,
        nullif(count(value_number), 0) as n,
        case
            when n >= 3 and n = scored_runs
                then nullif(round(corr(setting_rank, outcome_rank), 6), 'nan'::double)
        end as rank_corr,
        -- A setting that is best in the middle of its range shows as a bend, and not as a trend.
        nullif(corr(from_middle * from_middle, outcome_rank), 'nan'::double) as bend_corr,
        scored_runs >= 8 and bend_corr is not null as can_show_bend,
        1 - least(rank_corr * rank_corr + bend_corr * bend_corr, 1) as beyond_curve,
        case
            when levels < 2 or scored_runs < 3 then null
            when min(outcome) = max(outcome) then 0
            -- A random search gives nearly every run a value of its own, so a curve is fitted.
            when rank_corr is not null and levels > 0.75 * scored_runs and can_show_bend
                then 1 - beyond_curve * (scored_runs - 1) / (scored_runs - 3)
            when rank_corr is not null and levels > 0.75 * scored_runs
                then 1 - (1 - rank_corr * rank_corr) * (scored_runs - 1) / (scored_runs - 2)
            when levels < scored_runs
                then
                    1 - sum(from_level * from_level) / (scored_runs - levels)
                    / (sum(from_all * from_all) / (scored_runs - 1))
        end as adjusted_share
    from deviations
    group by sweep_id, name
)

select
    sweep_id,
    name,
    setting_roles.role,
    first_value(name) over (
        partition by sweep_id, signatures.signature
        order by not signatures.was_chosen, setting_roles.prominence, length(name), name
    ) as lead_name,
    effects.n,
    effects.rank_corr,
    case when adjusted_share < 0 then 0 else round(adjusted_share, 6) end as effect,
    effects.scored_runs,
    effects.levels
from signatures
inner join staging.setting_roles using (name)
left join effects using (sweep_id, name)
