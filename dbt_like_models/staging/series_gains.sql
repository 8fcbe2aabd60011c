/*
description: >-
  Whether a series gained by an amount that matters and is clear of its noise. One row per run and
  log_key of series_shapes.
materialized: table
per_run: true
unique_key: [run_id, log_key]
vars:
  flat_margin:
    default: 0.02
    description: A series that gains less than this share of its level is flat.
  trend_clarity:
    default: 3.0
    description: Standard errors that a slope needs to count as a trend.
columns:
  has_trend: A straight line through the whole series clearly slopes towards better.
  has_improved: At some point the series was clearly better than at its start.
  has_learned: It ends better than it began by far more than any noise could give.
*/
with thresholds as (
    select
        *,
        -- An accuracy of 0.98 has only 0.02 left to gain.
        least(abs(early_cost), if(sign = -1, abs(ceiling + early_cost), null)) as level,
        case
            -- A reward's level is arbitrary, so its noise decides nearly alone.
            when kind = 'gain' and source = 'train' then 0.25
            -- A small gain counts where nearly every eval adds to it.
            when source = 'eval' and gaining_share >= 0.7 then 0.5
            else 1
        end as strictness,
        strictness * $flat_margin * level as least_gain,
        -- A leap rests on one point. One block of a train series is only a few batches, so it must
        -- show more than one eval.
        if(source = 'train', 2.5, 1) * least_gain as least_leap,
        -- A fine-tune often makes all its progress within the first block, or the first entry, so
        -- there the train loss gets the benefit of the doubt.
        2.5 * if(log_key = 'loss', noise, wary_noise) as leap_noise,
        leap_noise * sqrt(entries / points) as entry_leap_noise,
        -- The best of many noisy points lies well beyond their level by luck alone.
        greatest(5 * noise, 4 * wary_noise) as luck
    from staging.series_shapes
),

signs as (
    select
        run_id,
        log_key,
        gain > greatest(least_gain, 2 * gain_error) as ends_better,
        points >= 5 and trends.whole_clarity >= $trend_clarity as has_trend,
        has_trend and points >= 8 and gain > least_gain as gained_steadily,
        first_cost - late_cost > greatest(least_leap, leap_noise)
        or opening_cost - late_cost > greatest(least_leap, entry_leap_noise) as leapt_at_once,
        if(source = 'train', early_cost, first_cost) - best_cost > greatest(least_leap, luck)
            as peaked,
        -- Where the train loss clearly fell, an eval that ends better has little left to prove.
        source = 'eval'
        and bool_or(log_key = 'loss' and (ends_better or leapt_at_once)) over (partition by run_id)
        and first_cost - late_cost > greatest(least_gain, noise) as follows_train_loss,
        points >= 5 and gain > greatest(5 * least_gain, 4 * gain_error) as has_learned
    from thresholds
    inner join staging.series_trends as trends using (run_id, log_key)
)

select
    run_id,
    log_key,
    has_trend,
    coalesce(ends_better or gained_steadily or leapt_at_once or peaked or follows_train_loss, false)
        as has_improved,
    has_learned
from signs
