/*
description: >-
  Series that end worse than their best by an amount that matters and is clear of their noise. One
  row per such run and log_key.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  regression_margin:
    default: 0.05
    description: A series has regressed when it ends worse than its best by over this share.
  far_from_best_margin:
    default: 0.2
    description: An eval metric is far from its best when it is worse by this share.
columns:
  stays_far_from_best: The last two evals are both far worse than the best.
*/
with thresholds as (
    select
        *,
        greatest(
            -- An accuracy that slips from 0.99 to 0.96 lost 3%, but errs four times as often.
            $regression_margin * least(
                abs(best_cost),
                if(kind = 'rate', greatest(10 * (ceiling + best_cost), 0.4 * ceiling), null)
            ),
            $margin_floor * progress,
            negligible_setback,
            -- A train series also drifts with its batches, in a way that its noise does not show.
            if(source = 'train', least(all_gained / 10, abs(best_cost)), 0)
        ) as least_setback,
        -- A few points tell little of their noise, so some is taken for granted.
        case
            when points >= 8 then 0
            when source = 'train' then abs(best_cost) / 10
            else least(progress / 40, abs(best_cost) / 30)
        end as assumed_noise,
        -- For a rate, the margin of half its whole scale is far, however high the best was.
        $far_from_best_margin * least(abs(best_cost), ceiling / 2) as far
    from staging.series_shapes
),

signs as (
    select
        run_id,
        log_key,
        -- The divisor keeps a value that is exactly on the margin out, whatever its rounding.
        setback / (1 + 1e-9) > least_setback as matters,
        setback > 4 * greatest(wary_noise, assumed_noise) as is_beyond_noise,
        source = 'eval' and recent_cost - best_cost >= greatest(far, 2 * wary_noise)
            as stays_far_from_best,
        -- A reward is too noisy for one block to tell, but a long slide back to its start does.
        kind = 'gain'
        and points - best_point >= 6
        and trends.since_best_clarity <= -2
        and late_cost >= first_cost
        and setback >= 2 * far as has_slid_back
    from thresholds
    inner join staging.series_trends as trends using (run_id, log_key)
)

select
    run_id,
    log_key,
    stays_far_from_best
from signs
where matters and (is_beyond_noise or stays_far_from_best or has_slid_back)
