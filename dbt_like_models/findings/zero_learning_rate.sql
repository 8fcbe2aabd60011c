/*
description: >-
  Every logged learning rate is 0, and the run did not learn. A warm-up starts on 0, so it takes
  several entries and 20 steps, unless the run has completed or its arguments set the rate to 0.
finding:
  name: zero_learning_rate
  severity: failed
  priority: 10
  explains: [no_gradient, never_improved, not_learning, little_progress, flat_reward, stuck_score,
    worsening, loss_spike, zero_loss, at_chance, suspect_level]
per_run: true
*/
with schedules as (
    select
        run_id,
        stats.last_step,
        stats.learning_rates,
        stats.peak_learning_rate = 0 and stats.last_learning_step is null as is_always_zero,
        -- A warm-up starts on 0, skipped steps hold it there, and a decay ends on it.
        20 as most_skipped_steps,
        stats.learning_rates >= $lasting_points
        and (stats.last_step >= most_skipped_steps or facts.status = 'completed') as is_no_warm_up,
        run_id in (
            select settings.run_id from run_settings as settings
            where settings.name = 'learning_rate' and settings.value_number = 0
        ) as was_set_to_zero,
        -- Only the first parameter group is logged, and the others may have learned.
        progress.has_learned
    from staging.train_stats as stats
    inner join staging.run_facts as facts using (run_id)
    inner join staging.run_progress as progress using (run_id)
)

select
    run_id,
    0 as first_step,
    last_step,
    format('The learning rate is 0 in all {} entries that log it.', learning_rates) as evidence
from schedules
where is_always_zero and (is_no_warm_up or was_set_to_zero) and not has_learned
