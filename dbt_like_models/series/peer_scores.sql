/*
description: >-
  Each run's best score beside the best of its peers. Peers are the runs of one project with the
  same score on the same scale, the same settings for their data, and eval sets of one size as far
  as that is known. One row per run with a score from 0 to 1 or 100 that counts in its project.
materialized: view
unique_key: [run_id]
columns:
  best_value: The best value of the run's score.
  share_right: That as a share of its scale, from 0 to 1. For an error rate, 1 less that share.
  guess_share: The share that a guess gets right, for an accuracy among known classes; else 0.
  peer_name: The peer with the best score, which may be the run itself.
  peer_value: Its best value.
  peer_share_right: Its share_right.
  is_still_learning: The run is unfinished, and its score is improving.
  is_ablation: The run has the label ablation, with any value but false.
*/
with data_settings as (
    select run_id, string_agg(name || '=' || value_text, ' ' order by name) as data_used
    from run_settings
    inner join staging.setting_roles using (name)
    where setting_roles.chooses_test
    group by run_id
),

ablations as (
    select run_id from labels
    where name = 'ablation' and lower(value_text) not in ('false', 'no')
),

scores as (
    select
        run_id,
        runs.run_name,
        cohorts.cohort as project,
        data_settings.data_used,
        log_key,
        series.ceiling,
        series.sign,
        series.last_step,
        facts.is_censored and series.is_improving as is_still_learning,
        ln(eval_series.examples) as log_examples,
        -- Lying in one source does not show that two runs had one task.
        case
            when
                run_folders.is_named_after_source and cohorts.cohort = run_folders.project
                and log_examples is null
                then run_id
        end as stands_alone,
        series.sign * series.best_cost + 0 as best_value,
        greatest(series.share_right, 0) as share_right,
        coalesce(case when log_key like '%accuracy' then 1 / nullif(tasks.size, 1) end, 0)
            as guess_share
    from staging.series_changes as series
    inner join staging.eval_series using (run_id, log_key)
    inner join runs using (run_id)
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_cohorts as cohorts using (run_id)
    inner join staging.run_folders using (run_id)
    inner join staging.run_tasks as tasks using (run_id)
    left join data_settings using (run_id)
    where
        series.is_score
        and series.share_right is not null
        and cohorts.scope = 'project'
        and cohorts.is_counted
),

-- The size of an eval set is worked out from its runtime, and so may be off by a hundredth.
beside_the_best as (
    select
        *,
        min((-share_right, run_name, best_value)) over (
            partition by project, stands_alone, data_used, log_key, ceiling, sign
            order by log_examples range between 0.01 preceding and 0.01 following
        ) as best_peer
    from scores
)

select
    run_id,
    log_key,
    last_step,
    is_still_learning,
    best_value,
    share_right,
    guess_share,
    best_peer[2] as peer_name,
    best_peer[3] as peer_value,
    -best_peer[1] as peer_share_right,
    ablations.run_id is not null as is_ablation
from beside_the_best
left join ablations using (run_id)
