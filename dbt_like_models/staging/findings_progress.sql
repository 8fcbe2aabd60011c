/*
description: Findings about runs that did not learn, or could not. One row per run and finding.
materialized: table
per_run: true
unique_key: [run_id, finding]
vars:
  flat_margin:
    default: 0.02
    description: A train series or eval loss that gains less than this share of its level is flat.
  not_learning_min_steps:
    default: 200
    description: Steps that a flat run needs before it is called not_learning.
  not_learning_min_points:
    default: 20
    description: Train points that a flat run needs before it is called not_learning.
columns:
  finding: What was found.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
*/
with records as (
    select
        run_id,
        log_key,
        count(*) as records
    from milestones
    group by run_id, log_key
),

eval_moves as (
    select
        run_id,
        case
            -- A small gain counts where nearly every eval adds to it.
            when metric = 'loss'
                then
                    abs(best_value - first_value)
                    > if(records.records >= 0.7 * points, 0.5, 1) * $flat_margin * abs(first_value)
            -- An accuracy at chance wanders far more than a loss, so beside one it must gain more.
            else
                if(higher_is_better, 1, -1) * (final_value - first_value)
                > if(bool_or(metric = 'loss') over (partition by run_id), 10, 1)
                * $flat_margin * abs(first_value)
        end as has_gained
    from staging.eval_series
    inner join records using (run_id, log_key)
    where points >= 2
),

eval_gains as (
    select
        run_id,
        bool_or(has_gained) as has_gained
    from eval_moves
    group by run_id
),

trends as (
    select
        run_id,
        series.* exclude (run_id),
        eval_gains.has_gained as eval_has_gained,
        if(higher_is_better, -1, 1) as sign,
        $flat_margin * abs(early_value) as margin,
        sign * (early_value - late_value) as gain,
        -- The standard error of a difference between two fifths of the blocks.
        noise * sqrt(2 / ((blocks + 4) // 5)) as error,
        gain > greatest(margin, 2 * error)
        -- A fine-tune often makes all its progress within the first block.
        or sign * (first_value - late_value) > greatest(2.5 * margin, 2.5 * noise)
        or sign * (early_value - best_value) > greatest(2.5 * margin, 5 * noise)
            as train_has_gained,
        not train_has_gained and eval_has_gained is not true
        and (higher_is_better or early_value != 0) as is_flat,
        -- With no evals to agree, the log must show no gain and be steady enough to rule one out.
        eval_has_gained is not null
        or (gain <= greatest(margin / 4, error) and abs(gain) + 2 * error <= 2.5 * margin)
            as is_surely_flat
    from staging.train_series as series
    left join eval_gains using (run_id)
),

set_to_zero as (
    select run_id
    from run_settings
    where name = 'learning_rate' and value_number = 0
),

schedules as (
    select
        run_id,
        stats.last_step,
        stats.learning_rates,
        stats.last_learning_step,
        stats.peak_learning_rate = 0
        and stats.last_learning_step is null
        -- A warm-up starts on 0, skipped steps hold it there, and a decay ends on it.
        and (
            set_to_zero.run_id is not null
            or stats.learning_rates >= 3 and (stats.last_step >= 20 or facts.status = 'completed')
        )
        -- Only the first parameter group is logged, and the others may have learned.
        and trends.eval_has_gained is not true
        and not coalesce(
            trends.blocks >= 8
            and trends.gain > greatest(5 * trends.margin, 6 * trends.error)
            and trends.best_value != 0,
            false
        ) as is_always_zero
    from staging.train_stats as stats
    inner join staging.run_facts as facts using (run_id)
    left join trends using (run_id)
    left join set_to_zero using (run_id)
)

select
    run_id,
    'zero_learning_rate' as finding,
    0 as first_step,
    last_step,
    format('The learning rate is 0 in all {} entries that log it.', learning_rates) as evidence
from schedules
where is_always_zero

union all

select
    run_id,
    'schedule_ended',
    min(train_logs.step),
    max(train_logs.step),
    format('The learning rate is 0 from step {}, but the run went on.', min(train_logs.step))
from train_logs
inner join schedules using (run_id)
where
    train_logs.learning_rate = 0
    and train_logs.step > schedules.last_learning_step
    and schedules.last_learning_step < 0.9 * schedules.last_step
group by run_id
having count(*) >= 3

union all

select
    run_id,
    if(
        trends.is_surely_flat
        and trends.points >= $not_learning_min_points
        and trends.final_step >= $not_learning_min_steps
        -- Many runs sit on a plateau before they learn, so an unfinished one gets longer.
        and (
            facts.status != 'unfinished'
            or trends.final_step >= least(facts.max_steps / 2, 5 * $not_learning_min_steps)
        ),
        'not_learning',
        'little_progress'
    ),
    0,
    trends.final_step,
    format(
        'Mean {} is {:.4g} in the first fifth and {:.4g} in the last, over {} steps; {}.',
        trends.log_key, trends.early_value, trends.late_value, trends.final_step,
        if(trends.eval_has_gained is null, 'there are too few evals to check', 'evals are flat too')
    )
from trends
inner join staging.run_facts as facts using (run_id)
where trends.is_flat and trends.points >= $verdict_min_points
