/*
description: How each run ended, how well it did and whether it is sound. One row per run.
schema: main
materialized: table
unique_key: [run_id]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  primary_metric: The log_key that the run is judged by.
  higher_is_better: Which way the primary metric is better.
  best_value: Best finite value of the primary metric; smoothed, for a train series.
  final_value: Its last value during training; smoothed, for a train series.
  convergence_state: The primary metric's state in convergence.
  est_hours: >-
    Wall time of all steps. It is wall_hours where those are known, and else an estimate at the pace
    of the summary or of its checkpoints; NULL without any. To add hours up, use run_usage.
  total_flos: The Trainer's estimate of operations; NULL where it could not count.
  parent_dir: The folder that holds the run's folder.
  objective: >-
    What the run optimised: supervised, dpo, kto, orpo, cpo, simpo, bco, reward_model, grpo, rloo,
    ppo, online_dpo, xpo, nash_md, sdpo, distillation, or reinforcement for any other with a reward.
  steps_after_final: Steps trained after the primary metric's last eval, and so never evaluated.
  after_training_metric: The headline metric of those that were measured only after training.
  after_training_value: Its value.
  started_at: When training began (UTC); NULL unless an event file or a tracker saw that.
  last_logged_at: When its last entry during training was logged (UTC); NULL without dates.
  last_logged_step: The last step in any of its logs or states.
  wall_hours: >-
    Measured time of all its launches, without the pauses between them and the time of runs that a
    tracker nests in it; NULL unless a log timed nearly all its steps, or the whole of it at once.
  resumes: How many resumes its logs show; NULL if it has no log but its state.
  end_reason: >-
    How an unfinished run died, where its console output or tracker says: out_of_memory, time_limit,
    preempted, nccl, interrupted, `exception: ` and the exception's last line, or `died: ` and the
    signal or exit code.
  deciding_metric: >-
    The metric that the run would have a comparison decided by. It is the primary one, unless that
    is only the train loss and a result was measured after training.
asserts: [gap >= 0]
topic: runs
traps:
  - >-
    Copies and excluded runs have rows. Count, average and rank `where duplicate_of is null and not
    is_excluded`.
  - >-
    best_value is of each run's own primary_metric, which may be higher or lower for better. Average
    or sort it only within one primary_metric, or take one log_key from leaderboard.
  - A dead run may have no best_value, which flatters a mean. Average outcome instead.
  - >-
    status is how a run ended, and verdict whether it is sound. A completed run may have failed, and
    a failed one may have a best_value. unfinished covers both running and crashed.
  - est_hours is often NULL, and repeats what copies and forks share. Add up hours in run_usage.
*/
with labelled_scores as (
    select
        run_id,
        log_key,
        higher_is_better,
        best_value,
        best_step,
        final_value,
        final_step,
        if(isfinite(final_value), abs(final_value - best_value), null) as gap,
        false as primary_is_guess,
        false as primary_is_ambiguous
    from leaderboard
    where is_primary and source = 'benchmark'
),

primaries as (
    select * from labelled_scores
    union all by name
    select scored_series.*
    from staging.scored_series
    anti join labelled_scores using (run_id)
    where is_primary
),

after_training as (
    select
        run_id,
        log_key,
        leaderboard.final_value
    from leaderboard
    inner join staging.metric_names using (run_id, log_key)
    inner join staging.run_labels using (run_id)
    where leaderboard.source = 'after_training'
    qualify row_number() over (
        partition by run_id
        order by
            run_labels.metric in (log_key, metric_names.metric) desc nulls last,
            metric_names.headline_rank nulls last, metric_names.metric != 'loss',
            metric_names.split != 'eval', length(log_key), log_key
    ) = 1
)

select
    run_id,
    runs.run_name,
    facts.status,
    run_health.verdict,
    run_health.main_finding,
    facts.global_step,
    runs.max_steps,
    runs.epoch,
    primaries.log_key as primary_metric,
    primaries.primary_is_ambiguous,
    primaries.higher_is_better,
    primaries.best_value,
    primaries.best_step,
    primaries.final_value,
    primaries.final_step,
    primaries.gap,
    convergence.state as convergence_state,
    convergence.converged_step,
    facts.base_model,
    coalesce(nullif(run_launches.wall_hours, 0), facts.global_step * run_timing.hours_per_step)
    * coalesce(own_hours.own_share, 1) as est_hours,
    run_timing.eval_time_share,
    if(runs.total_flos > 0 and isfinite(runs.total_flos), runs.total_flos, null) as total_flos,
    duplicates.duplicate_of,
    regexp_replace(runs.run_dir, '(/|::)[^/:]*/?$', '') as parent_dir,
    runs.last_modified_at,
    run_objectives.objective,
    primaries.primary_is_guess,
    gaps.steps_after_final,
    after_training.log_key as after_training_metric,
    after_training.final_value as after_training_value,
    run_timing.hours_unknown_because,
    run_labels.project,
    run_labels.note,
    run_labels.is_excluded,
    run_launches.started_at,
    run_launches.last_logged_at,
    facts.global_step as last_logged_step,
    run_launches.wall_hours * coalesce(own_hours.own_share, 1) as wall_hours,
    run_launches.resumes,
    facts.end_reason,
    run_timing.hours_basis,
    facts.log_is_cut_short,
    run_parents.parent_run_id,
    run_parents.parent_step,
    coalesce(nullif(primary_metric, 'loss'), after_training_metric, primary_metric)
        as deciding_metric,
    leaderboard.outcome,
    run_launches.tracker,
    run_launches.tracker_id
from runs
inner join staging.run_facts as facts using (run_id)
inner join run_health using (run_id)
inner join staging.run_objectives using (run_id)
inner join staging.run_labels using (run_id)
left join primaries using (run_id)
left join convergence using (run_id, log_key)
left join best_vs_final_gap as gaps using (run_id, log_key)
left join leaderboard using (run_id, log_key)
left join after_training using (run_id)
left join staging.run_launches using (run_id)
left join staging.run_timing using (run_id)
left join staging.own_hours using (run_id)
left join staging.duplicates using (run_id)
left join staging.run_parents using (run_id)
