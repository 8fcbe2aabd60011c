-- What was measured of these runs only after training, the best-known scores first.
select leaderboard.*
from leaderboard
left join staging.metric_names as names using (run_id, log_key)
where run_id in $run_ids and leaderboard.source = 'after_training'
order by names.headline_rank nulls last, log_key
