/*
description: >-
  Train and evals are both flat, in a run that is long enough to be sure of it. With fewer than two
  evals, the loss must be steady enough to rule a gain out. A reward fails only if it is exactly
  constant.
finding:
  name: not_learning
  severity: failed
  priority: 48
  explains: [at_chance, suspect_level, little_progress, flat_reward, stuck_score]
  thresholds: [patience_steps]
per_run: true
vars:
  not_learning_min_points:
    default: 20
    description: Train points that a flat run needs before it is called not_learning.
  long_run_steps:
    default: 2000
    description: Steps after which a flat run is not_learning, however sparse its log.
*/
with flat_runs as (
    select
        run_id,
        train.last_step,
        progress.flat_levels as evidence,
        progress.has_had_time,
        abs(train.gain) + train.margin_of_gain
        <= $regression_margin * abs(train.early_cost) as is_steady,
        train.gain <= $flat_margin / 2 * abs(train.early_cost) as shows_no_gain,
        progress.evals_have_gained is not null as evals_agree,
        train.entries >= $not_learning_min_points and train.last_step >= $not_learning_min_steps
            as has_a_long_log,
        -- Each entry of a sparse log is the mean of hundreds of steps, so a few are enough.
        train.log_key = 'loss'
        and train.entries >= $verdict_min_points
        and train.last_step >= $long_run_steps as is_a_long_run
    from staging.run_progress as progress
    inner join staging.series_changes as train using (run_id)
    where
        train.is_train_series
        and (train.log_key = 'loss' or (train.progress = 0 and train.setback = 0))
        and progress.is_flat
)

select run_id, 0 as first_step, last_step, evidence
from flat_runs
where
    has_had_time
    and (has_a_long_log or is_a_long_run)
    and (evals_agree or (is_steady and shows_no_gain))
