/*
description: >-
  Runs whose train series ends far worse than it once was: diverged after a blow-up, else
  worsening. One row per such run.
materialized: table
per_run: true
unique_key: [run_id]
vars:
  loss_rise_ratio:
    default: 1.5
    description: How many times its earlier level a loss must reach to be a spike or a blow-up.
  min_loss_rise:
    default: 0.1
    description: The least rise in loss, in its own units, that can be a spike or a blow-up.
columns:
  finding: What was found.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
*/
with ended_worse as (
    select
        *,
        if(higher_is_better, -1, 1) as sign,
        abs(first_value - best_value) as progress,
        -- The median of a loss ignores one bad batch; that of a reward is often just 0.
        sign * (if(higher_is_better, final_value, final_middle) - best_value) as setback
    from staging.train_series
    where points >= 5 and setback > greatest(0.25 * progress, 0.1 * abs(best_value))
),

-- The last stretch: the blocks after the last one that had kept at least half of the setback off.
calm as (
    select
        run_id,
        max(blocks.block) as block,
        arg_max(blocks.first_index, blocks.block) as first_index,
        arg_max(blocks.middle, blocks.block) as middle
    from staging.train_blocks as blocks
    inner join ended_worse as series using (run_id)
    where
        series.sign * (if(series.higher_is_better, blocks.value, blocks.middle) - series.best_value)
        <= least(series.setback / 2, greatest(series.progress, abs(series.best_value)))
        or blocks.step = series.best_step
    group by run_id
),

stretches as (
    select
        run_id,
        min(blocks.first_step) as first_step,
        min(blocks.log_index) as first_block_end,
        count(*) as blocks,
        sum(blocks.points) as points,
        max(blocks.value) as highest
    from staging.train_blocks as blocks
    inner join calm using (run_id)
    where blocks.block > calm.block
    group by run_id
),

onsets as (
    select
        run_id,
        min(train_logs.step) as step
    from train_logs
    inner join calm using (run_id)
    inner join stretches using (run_id)
    inner join ended_worse as series using (run_id)
    where
        train_logs.log_index between calm.first_index and stretches.first_block_end
        and train_logs.loss > $loss_rise_ratio * calm.middle
        and not series.higher_is_better
    group by run_id
),

-- Evals can speak only if there is one on each side of the rise.
eval_opinions as (
    select
        run_id,
        arg_max(evals.value, evals.log_index) as last_loss,
        min(evals.value) filter (evals.step < stretches.first_step) as lowest_before,
        last_loss >= 1.2 * lowest_before as agrees,
        last_loss >= (arg_min(evals.value, evals.log_index) + lowest_before) / 2
            as shows_no_recovery
    from evals
    inner join stretches using (run_id)
    where evals.metric = 'loss' and evals.step >= 0 and not evals.is_post_training
    group by run_id, evals.log_key, stretches.first_step
    having max(evals.step) >= stretches.first_step
    qualify row_number() over (partition by run_id order by agrees desc, shows_no_recovery desc) = 1
),

judged as (
    select
        run_id,
        series.* exclude (run_id),
        coalesce(onsets.step, stretches.first_step) as first_step,
        stretches.highest,
        series.final_middle >= $loss_rise_ratio * series.best_value as is_far_above,
        series.setback > 6 * series.noise as is_beyond_noise,
        not series.higher_is_better
        and series.best_value >= 0
        and series.setback >= greatest($min_loss_rise, series.progress / 2)
        and (eval_opinions.agrees and eval_opinions.shows_no_recovery) is not false
        -- A log that ends a few entries into a rise may be in the middle of a spike.
        and stretches.points
        >= if(eval_opinions.agrees or stretches.highest >= 3 * series.first_value, 3, 5)
        and series.final_step - stretches.first_step >= least(0.05 * series.final_step, 100)
        and (
            -- It went well above where it began, or evals confirm that all progress is gone.
            stretches.highest >= 3 * series.first_value
            or is_far_above and is_beyond_noise and (
                stretches.highest >= $loss_rise_ratio * series.first_value
                or coalesce(eval_opinions.agrees, false) and series.setback >= 0.8 * series.progress
            )
        ) as has_blown_up,
        series.blocks >= 8
        and is_beyond_noise
        and (is_far_above or series.higher_is_better)
        and eval_opinions.agrees is not false
        -- One bad block at the end of a noisy run is no trend.
        and (stretches.blocks >= 3 or series.setback >= greatest(series.progress, $min_loss_rise))
            as is_worsening
    from ended_worse as series
    inner join stretches using (run_id)
    left join onsets using (run_id)
    left join eval_opinions using (run_id)
)

select
    run_id,
    if(has_blown_up, 'diverged', 'worsening') as finding,
    first_step,
    final_step as last_step,
    format(
        'Smoothed {} went from {:.4g} at step {} to {:.4g} at the end; it began at {:.4g}.',
        log_key, best_value, best_step, final_value, first_value
    ) as evidence
from judged
where has_blown_up or is_worsening
