/*
description: Which settings vary among related runs, the outcome per value, and a rank correlation.
params:
  pattern:
    type: pattern
    default: null
    help: Compare the runs whose name matches this glob. By default, siblings in a folder.
  metric:
    type: metric
    default: null
    help: The outcome, at its best. By default, the eval metric that most of the group logged.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from leaderboard
*/
with members as (
    select
        run_id,
        verdict,
        base_model,
        coalesce($pattern, parent_dir) as sweep_id,
        coalesce($pattern, min(regexp_replace(run_name, '[^/]*$', '*')) over siblings) as sweep
    from run_summary
    where duplicate_of is null and run_name glob coalesce($pattern, '*')
    window siblings as (partition by parent_dir)
),

outcome_keys as (
    select
        sweep_id,
        log_key
    from members
    inner join leaderboard using (run_id)
    where coalesce(log_key in ($metric, 'eval_' || $metric), true)
    group by sweep_id, log_key
    qualify row_number() over (
        partition by sweep_id
        order by
            log_key = $metric desc,
            count(*) filter (source != 'train') >= 2 desc,
            count(*) filter (is_primary) desc,
            count(*) desc,
            log_key = 'eval_loss' desc,
            log_key asc
    ) = 1
),

trials as (
    select
        members.*,
        log_key,
        leaderboard.higher_is_better,
        -- A run that failed from its start has no best, but where it ended is still an outcome.
        coalesce(
            leaderboard.best_value,
            if(isfinite(leaderboard.final_value), leaderboard.final_value, null)
        ) as outcome,
        leaderboard.loss_objective,
        leaderboard.scale,
        run_settings.name,
        run_settings.value_number,
        -- 8 and 8.0 are one value.
        coalesce(run_settings.value_number::varchar, run_settings.value_text) as level,
        run_settings.value_text
    from members
    left join outcome_keys using (sweep_id)
    left join leaderboard using (run_id, log_key)
    inner join run_settings using (run_id)
    where log_key is not null or $pattern is not null or $metric is null
    window
        setting as (partition by sweep_id, name),
        whole_sweep as (partition by sweep_id)
    qualify
        min(level) over setting != max(level) over setting
        -- What the state file shows only stands in for arguments that no file gives.
        and (
            name not in ('peak_learning_rate', 'train_batch_size')
            or count(*) filter (name = 'learning_rate') over whole_sweep < count(*) over setting
        )
        -- Where the model itself varies, the many differences in its config follow from that.
        and (
            run_settings.source != 'config.json'
            or name in ('_name_or_path', 'model_type')
            or count(distinct base_model) over whole_sweep <= 1
            and count(distinct level) filter (name = 'model_type') over whole_sweep <= 1
        )
),

-- Spearman's correlation is Pearson's on ranks, where ties share their mean rank.
ranks as (
    select
        sweep_id,
        name,
        run_id,
        rank() over (partition by sweep_id, name order by value_number)
        + count(*) over (partition by sweep_id, name, value_number) / 2 as setting_rank,
        rank() over (partition by sweep_id, name order by outcome)
        + count(*) over (partition by sweep_id, name, outcome) / 2 as outcome_rank
    from trials
    where value_number is not null and outcome is not null
),

correlations as (
    select
        sweep_id,
        name,
        count(*) as n,
        if(n >= 3, nullif(round(corr(setting_rank, outcome_rank), 6), 'nan'::double), null)
            as rank_corr
    from ranks
    group by sweep_id, name
)

select
    sweep,
    name as parameter,
    min(value_text) as value,
    count(*) as runs,
    log_key,
    if(bool_or(higher_is_better), max(outcome), min(outcome)) as best,
    avg(outcome order by run_id) as mean,
    rank_corr,
    n,
    nullif(concat_ws(
        '; ',
        nullif(count(*) filter (verdict = 'failed'), 0) || ' failed',
        nullif(count(*) - count(outcome), 0) || ' without an outcome',
        if(min(min(scale)) over whole != max(max(scale)) over whole, 'mixed scales', null),
        if(
            min(min(loss_objective)) over whole != max(max(loss_objective)) over whole,
            'mixed objectives',
            null
        )
    ), '') as note
from trials
left join correlations using (sweep_id, name)
group by sweep_id, sweep, name, level, log_key, rank_corr, n
window whole as (partition by sweep_id)
order by sweep, sweep_id, n desc, abs(rank_corr) desc, name, min(value_number), level
