/*
description: The first step, and the hours, at which each run's metric reached a target.
if_empty: No chosen run logged the metric during training.
params:
  metric:
    type: metric
    help: A metric, such as eval_wer or wer. The train loss and reward are smoothed.
    one_of: select unnest([log_key, regexp_replace(log_key, '^eval_', '')]) from convergence
  target: {type: number, help: 'The value to reach or beat, on the scale that the runs log.'}
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
with entrants as (
    select *
    from leaderboard
    semi join staging.chosen_runs using (run_id)
    where
        source != 'after_training'
        and log_key = if(
            $metric in (select convergence.log_key from convergence), $metric, 'eval_' || $metric
        )
),

arrivals as (
    select milestones.*
    from milestones
    inner join entrants using (run_id, log_key)
    where if(entrants.higher_is_better, milestones.value >= $target, milestones.value <= $target)
    qualify row_number() over (partition by run_id order by milestones.log_index) = 1
)

select
    entrants.run_name,
    entrants.log_key,
    arrivals.step is not null as reached,
    arrivals.step,
    arrivals.est_hours,
    arrivals.value,
    entrants.best_value,
    nullif(concat_ws(
        '; ',
        if(count(distinct entrants.scale) over () > 1, 'mixed scales: ' || entrants.scale, null),
        if(
            count(distinct entrants.loss_objective) over () > 1,
            'mixed objectives: ' || entrants.loss_objective,
            null
        )
    ), '') as note,
    arrivals.hours_basis
from entrants
left join arrivals using (run_id)
order by arrivals.step nulls last, entrants.run_name
