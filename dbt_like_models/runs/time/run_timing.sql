/*
description: >-
  Wall time per step and the share spent in evaluation, or why they are unknown. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  hours_per_step: Mean wall time of a step, evals and saves included.
  hours_basis: >-
    measured, by a log's clock; estimated, from the summary, or by a clock whose pauses are in
    doubt; checkpoints, a rougher estimate from the times of their files; NULL without hours.
  eval_time_share: >-
    Share of wall time spent in evaluation, from 0 to 1; NULL without timed evals or hours.
  hours_unknown_because: Why the run has no hours; NULL where it has.
asserts: [hours_per_step > 0, eval_time_share between 0 and 1]
*/
with summary_steps as (
    select
        run_id,
        max(summaries.step) filter (summaries.step < facts.global_step) as resumed_step,
        bool_or(coalesce(summaries.step >= facts.global_step, true)) as times_the_end
    from summaries
    inner join staging.run_facts as facts using (run_id)
    group by run_id
),

-- train_runtime restarts at a resume, so the steps before one must not share in it.
timed as (
    select
        run_id,
        facts.global_step,
        runs.train_runtime,
        round(runs.train_steps_per_second * runs.train_runtime) as counted_steps,
        -- The speed is logged to three decimals.
        1 + 0.0005 * runs.train_runtime + 0.02 * facts.global_step as rounding,
        case
            -- From transformers 5.19 the speed counts only the steps since the resume.
            when counted_steps between 1 and facts.global_step - rounding
                then facts.global_step - counted_steps
            when summary_steps.resumed_step >= 0 then summary_steps.resumed_step
            -- Before, train_loss spreads the losses since the resume over all steps. That shows
            -- there was one, but not when.
            when
                run_objectives.reward_key is null
                and runs.train_loss * facts.global_step
                < 0.85 * train_stats.mean_loss * train_stats.last_step
                then null
            else 0
        end as start_step
    from runs
    inner join staging.run_facts as facts using (run_id)
    inner join summary_steps using (run_id)
    inner join staging.run_objectives using (run_id)
    left join staging.train_stats using (run_id)
    where
        facts.global_step > 0
        and runs.train_runtime between 1e-6 and 1e12
        and summary_steps.times_the_end
),

eval_times as (
    select
        run_id,
        -- Decimals add up to the same sum in any order.
        sum(try_cast(evals.value as decimal(18, 6)))::double as seconds
    from evals
    inner join timed using (run_id)
    where
        evals.metric = 'runtime'
        and not evals.is_post_training
        and (evals.step > timed.start_step or evals.step = 0 and timed.start_step = 0)
    group by run_id
),

measured_eval_times as (
    select
        run_id,
        sum(try_cast(value as decimal(18, 6)))::double as seconds
    from evals
    semi join staging.run_launches using (run_id)
    where metric = 'runtime' and not is_post_training
    group by run_id
),

measured as (
    select
        run_id,
        wall_hours / facts.global_step as hours_per_step,
        has_doubtful_pauses,
        case
            when measured_eval_times.seconds between 0 and 3600 * wall_hours
                then measured_eval_times.seconds / (3600 * wall_hours)
        end as eval_time_share
    from staging.run_launches
    inner join staging.run_facts as facts using (run_id)
    left join measured_eval_times using (run_id)
    where wall_hours > 0 and facts.global_step > 0
),

paces as (
    select
        run_id,
        timed.train_runtime / (timed.global_step - timed.start_step) / 3600 as hours_per_step,
        eval_times.seconds / timed.train_runtime as eval_time_share
    from timed
    left join eval_times using (run_id)
    -- Evals that outlast the whole run betray a resume too.
    where
        timed.start_step < timed.global_step
        and coalesce(eval_times.seconds, 0) between 0 and timed.train_runtime
),

by_checkpoints as (
    select
        run_id,
        seconds_per_step / 3600 as hours_per_step,
        eval_time_share,
        doubt
    from staging.checkpoint_paces
)

select
    run_id,
    coalesce(measured.hours_per_step, paces.hours_per_step, by_checkpoints.hours_per_step)
        as hours_per_step,
    case
        when measured.has_doubtful_pauses then 'estimated'
        when measured.run_id is not null then 'measured'
        when paces.run_id is not null then 'estimated'
        when by_checkpoints.hours_per_step is not null then 'checkpoints'
    end as hours_basis,
    coalesce(measured.eval_time_share, paces.eval_time_share, by_checkpoints.eval_time_share)
        as eval_time_share,
    case
        when hours_basis is not null then null
        when summary_steps.run_id is null then 'no summary was saved'
        when not summary_steps.times_the_end then 'the only summary is from before a resume'
        when timed.run_id is null then 'the summary times no steps'
        else 'the summary times only the steps since a resume'
    end || coalesce(', and ' || by_checkpoints.doubt, '') as hours_unknown_because
from runs
left join summary_steps using (run_id)
left join timed using (run_id)
left join paces using (run_id)
left join measured using (run_id)
left join by_checkpoints using (run_id)
