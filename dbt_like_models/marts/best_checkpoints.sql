/*
description: >-
  The checkpoint to ship, of those on disk, with the runner-up and the reasons to look twice. One
  row per project.
materialized: view
unique_key: [project]
columns:
  project: The project; or, where the session's variables choose runs, that choice.
  path: The checkpoint folder; NULL if no sound checkpoint has the metric.
  metric: The metric that most of the project's runs are judged by.
  value: The metric at that checkpoint, or else at the nearest step measured.
  runner_up: The folder of the next best checkpoint.
  runner_up_value: Its value.
  cautions: Reasons to look twice, with semicolons between.
*/
with outcomes as (
    select *
    from staging.cohort_outcomes
    where scope = 'choice'
),

-- A copy of a run may hold the only checkpoints that are left of it.
saved as (
    select
        outcomes.cohort,
        outcomes.mismatch,
        outcomes.source,
        chosen.* exclude (project),
        checkpoint_values.checkpoint_dir as path,
        checkpoint_values.step,
        checkpoint_values.value,
        checkpoint_values.cost,
        checkpoint_values.is_measured,
        checkpoint_values.distance,
        -- An estimate never displaces a checkpoint of the same run that was measured.
        not is_measured and bool_or(is_measured) over (partition by outcomes.run_id) as is_outranked
    from staging.chosen_runs as chosen
    inner join outcomes
        on outcomes.run_id = case when is_counted then chosen.run_id else duplicate_of end
    inner join staging.checkpoint_values
        on chosen.run_id = checkpoint_values.run_id and outcomes.log_key = checkpoint_values.log_key
    where checkpoint_values.cost is not null and outcomes.has_best and not chosen.is_excluded
    qualify
        row_number() over (partition by outcomes.run_id, step order by not is_counted, path) = 1
),

-- Forks list the checkpoints that they share under each run.
ranked as (
    select
        *,
        dense_rank() over (
            partition by cohort order by is_outranked, cost, distance, step, path
        ) as place
    from saved
    qualify row_number() over (partition by cohort, path order by run_name) = 1
),

peaks as (
    select
        cohort,
        max(log_key) as metric,
        min(cost) filter (has_best) as cost,
        arg_min(outcome, (cost, run_id)) filter (has_best) as value,
        arg_min(run_name, (cost, run_id)) filter (has_best) as run_name,
        count(*) - count(outcome) as runs_without_metric
    from outcomes
    inner join runs using (run_id)
    group by cohort
),

winners as (
    select * from ranked
    where place = 1
),

seconds as (
    select * from ranked
    where place = 2
)

select
    cohort as project,
    winners.path,
    peaks.metric,
    winners.value,
    winners.run_id,
    winners.run_name,
    winners.step,
    seconds.path as runner_up,
    seconds.value as runner_up_value,
    nullif(concat_ws(
        '; ',
        case when winners.path is null then 'no sound checkpoint on disk has the metric' end,
        case
            when winners.verdict = 'failed' then 'the run later failed: ' || winners.main_finding
            when winners.verdict = 'warning' then 'the run has a warning: ' || winners.main_finding
        end,
        case when winners.status = 'unfinished' then 'the run is unfinished' end,
        case
            when winners.source = 'train' then 'judged by a train series, not an eval'
            when not winners.is_measured then 'not evaluated at its own step'
        end,
        case
            when winners.primary_is_guess and getvariable('metric') is null
                then 'the metric is a guess'
        end,
        case
            when winners.cost - peaks.cost > $unsaved_margin * abs(peaks.cost)
                then format('{} reached {:.4g}, with no checkpoint', peaks.run_name, peaks.value)
        end,
        case
            when
                seconds.run_id != winners.run_id
                and abs(seconds.cost - winners.cost) <= $unsaved_margin * abs(winners.cost)
                then 'the runner-up is about as good'
        end,
        case
            when winners.path is not null
                then nullif(peaks.runs_without_metric, 0) || ' of the runs lack the metric'
        end,
        winners.mismatch
    ), '') as cautions
from peaks
left join winners using (cohort)
left join seconds using (cohort)
