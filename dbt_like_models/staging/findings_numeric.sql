/*
description: Findings about NaN, Infinity and a loss of 0.0. One row per run and finding.
materialized: table
per_run: true
unique_key: [run_id, finding]
vars:
  stalled_min_steps:
    default: 50
    description: Steps of nothing but non-finite gradients after which a run has diverged.
columns:
  finding: What was found.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
*/
-- Some set-ups log a NaN gradient norm and train well all the same.
with still_learning as (
    select run_id
    from staging.train_blocks as blocks
    inner join staging.non_finite_logs as logs using (run_id)
    inner join staging.train_series as series using (run_id)
    where blocks.first_step <= logs.gradient_tail_step or blocks.block = 1
    group by run_id, series.higher_is_better, series.late_value, series.noise
    having
        if(series.higher_is_better, -1, 1) * (arg_max(value, block) - series.late_value)
        > greatest(4 * series.noise, 0.05 * abs(series.late_value))
),

runs_seen as (
    select
        logs.*,
        greatest(train_stats.last_step, logs.eval_tail_step) as last_step,
        not logs.has_died
        and logs.gradient_tail >= 3
        and train_stats.last_step::double - logs.gradient_tail_step >= $stalled_min_steps
        and still_learning.run_id is null as has_stalled,
        coalesce(logs.has_died or has_stalled, false) as has_diverged
    from staging.non_finite_logs as logs
    left join staging.train_stats using (run_id)
    left join still_learning using (run_id)
)

select
    run_id,
    'diverged' as finding,
    coalesce(death_step, gradient_tail_step) as first_step,
    last_step,
    'The run did not recover: ' || concat_ws(
        '; ',
        case
            when nan_tail > 0 then 'its last train loss is not finite'
            when zero_tail > 0
                then 'train loss reads 0.0' || coalesce(' from step ' || zero_tail_step, '')
        end,
        format('the gradient norm is not finite from step {}', gradient_tail_step),
        format('eval loss is not finite from step {}', eval_tail_step)
    ) || '.' as evidence
from runs_seen
where has_diverged

union all

select
    run_id,
    'skipped_steps',
    first_bad_step,
    last_bad_step,
    format(
        'The gradient norm is not finite in {} of the entries; mixed precision skips such steps.',
        bad_gradients
    )
from runs_seen
where not has_diverged and bad_gradients > 0

union all

select
    run_id,
    'non_finite_loss',
    first_bad_step,
    last_bad_step,
    format('Train loss is not finite in {} of the entries, but recovers.', bad_losses)
from runs_seen
where not has_diverged and bad_losses > 0

union all

select
    run_id,
    'non_finite_eval',
    eval_tail_step,
    last_step,
    format('Eval loss is not finite from step {}, but train loss is.', eval_tail_step)
from runs_seen
where not has_diverged and eval_tail > 0

union all

select
    run_id,
    'zero_loss',
    zero_tail_step,
    last_step,
    format(
        'The last {} train losses read 0.0, with no gradient or eval to tell a task learned '
        || 'perfectly from hidden NaN or masked labels.',
        zero_tail
    )
from runs_seen
where not has_diverged and zero_tail >= 3 and not is_zero_genuine
