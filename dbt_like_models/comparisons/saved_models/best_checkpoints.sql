/*
description: >-
  The saved model to ship, with the runner-up and the reasons to look twice. One row per project.
schema: main
materialized: view
unique_key: [project]
vars:
  tie_margin:
    default: 0.01
    description: A runner-up within this share of the winner's value is about as good.
columns:
  step: The step whose weights it holds; NULL where that is not known.
  project: The project; or, where the session's variables choose runs, that choice.
  path: >-
    The folder of a checkpoint or a final model; NULL if no sound one that could be shipped has the
    metric.
  metric: The metric that most of the project's runs are judged by.
  value: The metric at its step, or else at the nearest step measured; a score is always its own.
  runner_up: The next best folder of those to keep, if its weights are as ready to load.
  runner_up_value: Its value.
  cautions: Reasons to look twice, with semicolons between.
topic: saved models
traps:
  - value is that of a saved model. The run's best_value may be of a step that was never saved.
*/
with outcomes as (
    select *
    from staging.cohort_outcomes
    where scope = 'choice' and metric_place = 1
),

cautions as (
    select cohort_id, log_key, string_agg(caution, '; ' order by caution) as of_settings
    from staging.metric_cautions
    where scope = 'choice'
    group by cohort_id, log_key
),

ranked as materialized (
    select
        ranked_models.*,
        coalesce(checkpoints.advice, 'keep') as advice,
        lead({
            'cost': cost,
            'std_error': std_error,
            'name': ranked_models.run_name || coalesce(' at step ' || ranked_models.step, '')
        }) over (partition by cohort, readiness order by place) as next_best
    from staging.ranked_models
    left join checkpoints using (path)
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
    select ranked.* from ranked
    inner join winners using (cohort, readiness)
    where ranked.place > 1 and ranked.advice = 'keep'
    qualify ranked.place = min(ranked.place) over (partition by cohort)
),

steps_on_disk as (
    select distinct outcomes.cohort, models.step
    from outcomes
    inner join staging.run_models as models using (run_id)
),

-- An unattached result may be of a model that would win, or be a new score of the winner.
doubts as (
    select winners.cohort, min(strays.model) as model
    from winners
    inner join staging.model_scores as strays using (log_key)
    left join steps_on_disk
        on winners.cohort = steps_on_disk.cohort and strays.named_step = steps_on_disk.step
    where
        strays.is_in_doubt
        and (strays.status != 'hub' or regexp_matches(strays.path, 'checkpoint-\d+/'))
        and (
            strays.named_step is null
            or steps_on_disk.step is not null
            or regexp_matches(strays.path, 'checkpoint-\d+/')
        )
        and (
            case
                when strays.higher_is_better then -strays.highest_value else strays.lowest_value
            end < winners.cost
            or strays.named_step is not distinct from winners.step
            and (
                strays.status = 'ambiguous'
                or contains(strays.model, parse_filename(winners.run_name))
            )
        )
    group by winners.cohort
),

-- A model in a folder such as final/ belongs to no run, as nothing says which step it holds.
inner_models as (
    select runs.run_id, min(saved_models.path) as path
    from saved_models
    inner join runs on regexp_replace(saved_models.path, '/[^/]*$', '') = runs.run_dir
    where saved_models.kind = 'final' and saved_models.run_id is null
    group by runs.run_id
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
        case
            when winners.path is null then 'no sound checkpoint on disk has the metric'
            when winners.availability = 'elsewhere'
                then concat('the weights are elsewhere', ', perhaps in ' || inner_models.path)
            when winners.weights is null then 'its files were not listed'
            when winners.availability = 'unknown' then 'its weights are in files of unknown names'
            when winners.readiness > 1 then 'the base of this adapter is not on disk'
            when winners.weights in ('fsdp', 'deepspeed') then 'its shards must be merged first'
        end,
        case when winners.step_is_guess then 'the step of this final model is a guess' end,
        case when winners.advice = 'reclaimable' then 'it is reclaimable, unless you pin it' end,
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
                then
                    format('{} reached {:.4g}, with no checkpoint', peaks.run_name, peaks.value)
                    || case when winners.availability = 'loads' then ' that loads' else '' end
        end,
        case
            when
                abs(winners.next_best['cost'] - winners.cost) <= sqrt(list_sum([
                    pow(winners.std_error, 2), pow(winners.next_best['std_error'], 2)
                ]))
                then
                    'its lead over ' || winners.next_best['name']
                    || ' is within the standard error'
            when
                seconds.run_id != winners.run_id
                and abs(seconds.cost - winners.cost) <= $tie_margin * abs(winners.cost)
                then 'the runner-up is about as good'
        end,
        case
            when winners.path is not null
                then nullif(peaks.runs_without_metric, 0) || ' of the runs lack the metric'
        end,
        'an unattached result could change this: ' || doubts.model,
        winners.mismatch,
        cautions.of_settings
    ), '') as cautions
from peaks
left join winners using (cohort)
left join seconds using (cohort)
left join doubts using (cohort)
left join cautions on peaks.cohort = cautions.cohort_id and peaks.metric = cautions.log_key
left join inner_models on winners.run_id = inner_models.run_id
