/*
description: >-
  Whether each live run is likely to beat the best finished run of its project that faced the same
  test. One row per unfinished run whose files are still there, but for copies and excluded runs.
schema: main
materialized: view
unique_key: [run_id]
vars:
  unlikely_min_progress:
    default: 0.2
    description: The share of its planned steps that a run must have done to be very unlikely.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  max_steps: The planned steps; an estimate where a log gives only the planned epochs.
  log_key: The metric that the run is judged by.
  outlook:
    description: >-
      likely to beat it, where its best so far or the whole of its interval does; very unlikely,
      where even its best case falls short; else too close to say. NULL without a forecast or a
      finished run to compare with.
    tests: [{accepted_values: [likely to beat it, too close to say, very unlikely]}]
  unknown_because: Why the outlook is NULL.
  rival_run_id: The best finished run that it can be compared with.
  rival_run_name: That run's name.
  rival_value: That run's best value.
  est_hours_saved: The hours that stopping now would save, where the outlook is very unlikely.
topic: comparisons
traps:
  - An outlook is an estimate, and no rank. A run that stalled, or died unseen, has one too.
*/
with telling_settings as (
    select
        run_id,
        log_key,
        list(name order by name) as setting_names,
        list(name || '=' || level order by name) as settings
    from staging.metric_votes as votes
    inner join staging.comparable_settings using (run_id)
    -- No factor in the loss changes the meaning of a rate, which is a metric with a scale.
    where votes.is_deciding and (chooses_test or role = 'scales_loss' and votes.scale is null)
    group by run_id, log_key
),

contenders as materialized (
    select
        run_id,
        log_key,
        places.run_name,
        places.project,
        places.copy_rank,
        facts.status != 'unfinished' as is_finished,
        facts.planned_steps as max_steps,
        votes.source,
        votes.higher_is_better,
        votes.best_value,
        case when votes.higher_is_better then -1 else 1 end as sign,
        concat_ws(' ', log_key, votes.higher_is_better, votes.scale, votes.loss_objective)
            as measure,
        coalesce(telling.setting_names, []) as setting_names,
        coalesce(telling.settings, []) as settings,
        -- A train series is measured on the train set, whose size follows from the plan.
        case
            when votes.source = 'eval' then eval_series.examples
            when votes.source = 'train' and plans.num_train_epochs > 0
                then facts.planned_steps / plans.num_train_epochs * plans.effective_batch_size
        end as examples,
        folders.is_named_after_source and places.project = folders.project as may_be_unrelated
    from staging.metric_votes as votes
    inner join staging.run_places as places using (run_id)
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_folders as folders using (run_id)
    inner join run_hyperparameters as plans using (run_id)
    left join staging.eval_series using (run_id, log_key)
    left join telling_settings as telling using (run_id, log_key)
    where votes.is_deciding and votes.best_value is not null and not places.is_excluded
),

-- Only the best of the runs that are alike can be a rival, which keeps the pairs few.
finished as (
    select * from contenders
    where is_finished
    qualify
        row_number() over (
            partition by project, measure, settings, examples, max_steps
            order by sign * best_value, copy_rank, run_name
        ) = 1
        -- Where a project has evals, a run with only a train series may not have had its first.
        and (source != 'train' or bool_and(source = 'train') over (partition by project))
),

rivals as (
    select
        live.run_id,
        live.log_key,
        live.sign,
        finished.run_id as rival_run_id,
        finished.run_name as rival_run_name,
        finished.best_value as rival_value
    from contenders as live
    inner join finished using (project, measure)
    where
        not live.is_finished
        -- Each setting that both runs have is the same in both.
        and len(list_intersect(live.setting_names, finished.setting_names))
        = len(list_intersect(live.settings, finished.settings))
        and coalesce(
            abs(live.examples - finished.examples)
            <= $data_size_margin * least(live.examples, finished.examples),
            -- Lying in one source does not show that two runs had one task, but one plan does.
            not live.may_be_unrelated or live.max_steps = finished.max_steps
        )
    qualify row_number() over (
        partition by live.run_id
        order by finished.sign * finished.best_value, finished.copy_rank, finished.run_name
    ) = 1
),

live as (
    select run_id, summary.run_name, summary.project, summary.primary_metric as log_key
    from run_summary as summary
    semi join staging.present_runs using (run_id)
    where summary.status = 'unfinished' and summary.duplicate_of is null and not summary.is_excluded
),

judged as (
    select
        live.*,
        facts.global_step,
        facts.planned_steps as max_steps,
        forecasts.* exclude (
            run_id, run_name, project, log_key, unknown_because, global_step, max_steps
        ),
        rivals.* exclude (run_id, log_key),
        case
            when facts.end_reason is not null then 'its job has died'
            when forecasts.unknown_because is not null then forecasts.unknown_because
            when coalesce(facts.planned_steps, 0) <= 0 then 'its planned length is not known'
            when forecasts.run_id is null then 'it has logged nothing of its metric'
            when rival_run_id is null then 'no finished run of its project had the same test'
        end as unknown_because,
        least(rivals.sign * forecasts.best_value, greatest(
            rivals.sign * est_low, rivals.sign * est_high
        )) < rivals.sign * rival_value as is_ahead,
        rivals.sign * est_best_case > rivals.sign * rival_value as is_out_of_reach,
        -- Many runs sit on a plateau before they learn, and no trend foretells the end of that.
        -- A score can begin to stir while the train loss still lies on it.
        (
            changes.has_improved and not progress.train_series_has_barely_moved
            or progress.has_had_time
        )
        and forecasts.start_step >= $unlikely_min_progress * facts.planned_steps
            as has_shown_its_pace
    from live
    inner join staging.run_facts as facts using (run_id)
    left join forecasts using (run_id, log_key)
    left join rivals using (run_id, log_key)
    left join staging.series_changes as changes using (run_id, log_key)
    left join staging.run_progress as progress using (run_id)
)

select
    run_id,
    run_name,
    log_key,
    case
        when unknown_because is not null then null
        when is_ahead then 'likely to beat it'
        when is_out_of_reach and has_shown_its_pace then 'very unlikely'
        else 'too close to say'
    end as outlook,
    unknown_because,
    higher_is_better,
    best_value,
    est_value,
    est_low,
    est_high,
    est_best_case,
    rival_run_id,
    rival_run_name,
    rival_value,
    global_step,
    max_steps,
    steps_left,
    est_hours_left,
    case when outlook = 'very unlikely' then est_hours_left end as est_hours_saved,
    project
from judged
