/*
description: >-
  Train loss and eval loss both end clearly and well above where they began.
finding:
  name: ended_above_start
  severity: failed
  priority: 45
  explains: [never_improved, not_learning, little_progress, worsening, far_from_best, at_chance,
    suspect_level]
per_run: true
vars:
  above_start_margin:
    default: 0.2
    description: The share by which train and eval loss must both end above their start.
*/
with risen_losses as (
    select
        *,
        -- The last two points both count, so that one bad batch or one bad eval is not enough.
        if(points > 2, recent_cost, last_cost) - first_cost as rise,
        rise > margin_of_error or -gain > margin_of_gain as is_clear
    from staging.series_changes
    where kind = 'loss' and sign = 1 and rise > $above_start_margin * abs(first_cost) and is_clear
)

select
    run_id,
    coalesce(declines.onset_step, 0) as first_step,
    train.last_step,
    format(
        'Train loss went from {:.4g} to {:.4g}, and {} from {:.4g} to {:.4g}.',
        train.first_cost, train.last_cost, held_out.log_key, held_out.first_cost, held_out.last_cost
    ) as evidence
from risen_losses as train
left join staging.declines using (run_id, log_key)
inner join risen_losses as held_out using (run_id)
where
    train.log_key = 'loss'
    and train.entries >= $verdict_min_points
    -- A loss near zero can double and still be as good as solved.
    and train.last_cost - train.first_cost >= $min_loss_rise
    and held_out.source = 'eval'
