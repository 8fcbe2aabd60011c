/*
description: >-
  The outcome at each value of each setting in a sweep, and how much the setting mattered. Settings
  that vary as one are listed once. One row per sweep, setting and value.
schema: main
materialized: view
unique_key: [sweep_id, parameter, value]
columns:
  parameter: The setting.
  value: One of its values.
  runs: Runs with that value.
  best: The best of their outcomes.
  mean: The mean of their outcomes.
  varies_with: The settings that vary as one with this, and their values here.
  note: Cautions, with semicolons between.
  cautions: Those of them that hold for every value of the setting.
topic: comparisons
traps:
  - effect and rank_corr are of the setting, and repeat for each of its values.
*/
with factors as (
    select * from staging.sweep_factors
),

trials as (
    select * from sweep_trials
),

families as (
    select
        sweep_id,
        lead_name as name,
        min(min(lead_name) filter (role = 'data')) over (partition by sweep_id) as data_name
    from factors
    group by sweep_id, lead_name
),

scalings as (
    select sweep_id, factors.lead_name as name, log_key, min(caution) as scaling
    from staging.metric_cautions
    inner join factors
        on metric_cautions.cohort_id = factors.sweep_id and metric_cautions.name = factors.name
    where metric_cautions.scope = 'sweep' and metric_cautions.role = 'scales_loss'
    group by sweep_id, factors.lead_name, log_key
),

companions as (
    select
        run_id,
        factors.lead_name as name,
        string_agg(trials.name || '=' || trials.value_text, ' ' order by trials.name) as varies_with
    from trials
    inner join factors using (sweep_id, name)
    where trials.name != factors.lead_name
    group by run_id, factors.lead_name
),

leads as (
    select
        trials.*,
        factors.* exclude (sweep_id, name),
        companions.varies_with,
        run_health.verdict,
        -- With one run for each value, the setting cannot be told from the luck of a run.
        coalesce(factors.effect is null or factors.scored_runs < least(2 * levels, 8), true)
            as has_too_few_runs,
        nullif(concat_ws(
            '; ',
            mismatch,
            scalings.scaling,
            'the data differ: try by=' || families.data_name,
            case when has_too_few_runs then 'too few runs to tell' end
        ), '') as cautions
    from trials
    inner join factors using (sweep_id, name)
    inner join families using (sweep_id, name)
    inner join run_health using (run_id)
    left join scalings using (sweep_id, name, log_key)
    left join companions using (run_id, name)
)

select
    sweep_id,
    sweep,
    name as parameter,
    min(value_text) as value,
    min(value_number) as value_number,
    count(*) as runs,
    log_key,
    case when bool_or(higher_is_better) then max(outcome) else min(outcome) end as best,
    avg(outcome order by run_id) as mean,
    effect,
    rank_corr,
    n,
    min(varies_with) as varies_with,
    nullif(concat_ws(
        '; ',
        nullif(count(*) filter (verdict = 'failed'), 0) || ' failed',
        nullif(count(*) - count(outcome), 0) || ' without an outcome',
        cautions
    ), '') as note,
    cautions
from leads
group by sweep_id, sweep, name, level, log_key, effect, rank_corr, n, cautions
