/*
description: >-
  Train and evals are both flat, in a run that is long and steady enough to be sure of it.
finding:
  name: not_learning
  severity: failed
  priority: 48
  explains: [at_chance, little_progress, flat_reward, stuck_score]
per_run: true
vars:
  not_learning_min_steps:
    default: 200
    description: Steps that a flat run needs before it is called not_learning.
  not_learning_min_points:
    default: 20
    description: Train points that a flat run needs before it is called not_learning.
  long_run_steps:
    default: 2000
    description: Steps in which a loss must gain half of flat_margin, however sparse its log.
*/
with flat_runs as (
    select
        run_id,
        train.last_step,
        progress.evidence,
        progress.has_had_time,
        $flat_margin * abs(train.early_cost) as margin,
        -- With no evals to agree, the log must be steady enough to rule a gain out.
        progress.evals_have_gained is not null
        or abs(train.gain) + 2 * train.gain_error <= 2.5 * margin as is_steady,
        progress.evals_have_gained is not null
        or train.gain <= greatest(margin / 4, train.gain_error) as shows_no_gain,
        train.entries >= $not_learning_min_points and train.last_step >= $not_learning_min_steps
            as is_long_enough,
        -- Each entry of a sparse log is the mean of hundreds of steps, so a few are enough.
        train.log_key = 'loss'
        and train.last_step >= $long_run_steps
        and train.entries >= 4
        and train.gain < margin / 2 as gained_under_1pct_in_a_long_run
    from staging.run_progress as progress
    inner join staging.run_metrics using (run_id)
    inner join staging.series_shapes as train using (run_id)
    where
        train.log_key = run_metrics.train_key
        -- A reward that moves at all may be one that is slow to rise, which is only a warning.
        and (train.log_key = 'loss' or train.progress = 0 and train.setback = 0)
        and progress.is_flat
        and not progress.evals_hint_at_gain
)

select
    run_id,
    0 as first_step,
    last_step,
    evidence
from flat_runs
where
    has_had_time
    and is_steady
    and (shows_no_gain and is_long_enough or gained_under_1pct_in_a_long_run)
