/*
description: >-
  The Trainer took the wrong side of its tracked metric for better. Its greater_is_better says so,
  or else it kept the worst value though a better one fell on a save. It is only info where the run
  completed on its best, with no checkpoint marked as best.
finding:
  name: wrong_direction
  severity: warning
  priority: 10
  explains: [best_not_saved]
  info_if: did_no_harm
  casts_doubt_on_weights: false
per_run: true
*/
with tracked as (
    select
        bests.*,
        facts.best_metric,
        facts.trainer_best_step,
        facts.greater_is_better != (bests.sign = -1) as arguments_contradict,
        abs(bests.sign * facts.best_metric - worst_cost) <= 1e-8 as kept_the_worst,
        -- Before transformers 4.47 only evals on a save competed, so the worst may have been the
        -- only one. A save off the save_steps grid means that every epoch had one.
        best_savable_cost < worst_cost
        or best_cost < worst_cost
        and facts.best_checkpoint_step < facts.global_step
        and coalesce(facts.best_checkpoint_step % nullif(facts.save_steps, 0) != 0, true)
            as had_a_better_choice,
        facts.status = 'completed' and facts.best_checkpoint_step is null and final_cost = best_cost
            as did_no_harm
    from staging.tracked_bests as bests
    inner join staging.run_facts as facts using (run_id)
)

select
    run_id,
    coalesce(trainer_best_step, best_step) as first_step,
    first_step as last_step,
    did_no_harm,
    format(
        'The Trainer took {} {} for better and kept {:.4g}; the best is {:.4g} at step {}.',
        if(sign = -1, 'lower', 'higher'), log_key, best_metric, sign * best_cost, best_step
    ) as evidence
from tracked
where coalesce(arguments_contradict, kept_the_worst and had_a_better_choice)
