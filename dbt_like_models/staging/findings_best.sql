/*
description: Runs in which the Trainer's best checkpoint is not the best. One row per such run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  finding: What was found.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
*/
with tracked as (
    select
        run_id,
        series.log_key,
        series.higher_is_better,
        facts.* exclude (run_id)
    from staging.scored_series as series
    inner join staging.run_facts as facts using (run_id)
    where series.is_tracked and isfinite(facts.best_metric)
),

saves as (
    select distinct run_id, global_step as step, true as is_saved
    from state_files
    where is_checkpoint
),

-- An eval before the first step is no candidate for best.
compared as (
    select
        run_id,
        min(points.cost) as best_cost,
        max(points.cost) as worst_cost,
        arg_min(points.value, (points.cost, points.log_index)) as best_value,
        arg_min(step, (points.cost, points.log_index)) as best_step,
        min(points.cost) filter (step = tracked.best_checkpoint_step) as kept_cost,
        min(points.cost) filter (saves.is_saved) as best_saved_cost,
        min(points.cost) filter (saves.is_saved or step % nullif(tracked.save_steps, 0) = 0)
            as best_candidate_cost
    from staging.scored_points as points
    inner join tracked using (run_id, log_key)
    left join saves using (run_id, step)
    where step > 0 and points.cost is not null
    group by run_id
),

judged as (
    select
        *,
        if(higher_is_better, -1, 1) as sign,
        coalesce(
            greater_is_better != higher_is_better,
            -- Before transformers 4.47 only evals on a save competed, so the worst may have been
            -- the only one. A save off the save_steps grid means that every epoch had one.
            abs(sign * best_metric - worst_cost) <= 1e-8 and (
                best_candidate_cost < worst_cost
                or best_cost < worst_cost
                and best_checkpoint_step < global_step
                and coalesce(best_checkpoint_step % nullif(save_steps, 0) != 0, true)
            ),
            false
        ) as is_reversed,
        case
            when best_saved_cost = best_cost then false
            when kept_cost is not null then kept_cost > best_cost
            when best_checkpoint_step is not null then best_checkpoint_step != best_step
            -- No best checkpoint was recorded. Some releases record none under this strategy.
            else best_step < global_step and coalesce(save_strategy != 'best', true)
        end as is_unsaved
    from tracked
    inner join compared using (run_id)
)

select
    run_id,
    if(is_reversed, 'wrong_direction', 'best_not_saved') as finding,
    if(is_reversed, coalesce(trainer_best_step, best_step), best_step) as first_step,
    first_step as last_step,
    case
        when is_reversed
            then format(
                'The Trainer took {} {} for better and kept {:.4g}; the best is {:.4g} at step {}.',
                if(higher_is_better, 'lower', 'higher'), log_key, best_metric, best_value, best_step
            )
        else format(
            'The best {}, {:.5g} at step {}, has no checkpoint; the Trainer kept {}.',
            log_key, best_value, best_step,
            coalesce('step ' || best_checkpoint_step, 'none as best')
            || coalesce(format(' ({:.5g})', sign * kept_cost), '')
        )
    end as evidence
from judged
where is_reversed or is_unsaved
