/*
description: >-
  The best value of the tracked metric fell on a step with no checkpoint, and what was kept is
  worse. It is only info unless the gap is clear, and as large as a setback that matters.
finding:
  name: best_not_saved
  severity: warning
  priority: 42
  info_if: gap_is_slight
  casts_doubt_on_weights: false
  thresholds: [regression_margin]
per_run: true
vars:
  unsaved_margin:
    default: 0.01
    description: The share by which the model that was kept must be worse than an unsaved best.
*/
with tracked as (
    select
        bests.*,
        facts.best_checkpoint_step,
        case
            when best_saved_cost = bests.best_cost then false
            when kept_cost is not null then kept_cost > bests.best_cost
            when best_checkpoint_step is not null then best_checkpoint_step != bests.best_step
            -- No best checkpoint was recorded. Some releases record none under this strategy.
            else
                bests.best_step < facts.global_step
                and coalesce(facts.save_strategy != 'best', true)
        end as is_unsaved,
        -- With no best checkpoint to load, a run is left with its final weights.
        least(coalesce(kept_cost, final_cost), best_saved_cost) - bests.best_cost as gap,
        gap <= greatest(series.least_setback, series.margin_of_error) as gap_is_slight
    from staging.tracked_bests as bests
    inner join staging.series_changes as series using (run_id, log_key)
    inner join staging.run_facts as facts using (run_id)
)

select
    run_id,
    best_step as first_step,
    best_step as last_step,
    gap_is_slight,
    format(
        'The best {}, {:.5g} at step {}, has no checkpoint; the Trainer kept {}.',
        log_key, sign * best_cost, best_step,
        coalesce('step ' || best_checkpoint_step, 'none as best')
        || coalesce(format(' ({:.5g})', sign * kept_cost), '')
    ) as evidence
from tracked
where is_unsaved and gap > $unsaved_margin * abs(best_cost)
