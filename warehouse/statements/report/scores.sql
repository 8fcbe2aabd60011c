-- Up to $most metrics that each of these runs could be compared by, with its best and final.
select leaderboard.*
from leaderboard
inner join run_summary using (run_id)
left join staging.metric_names as names using (run_id, log_key)
where run_id in $run_ids
qualify
    row_number() over (
        partition by run_id
        order by
            log_key is distinct from run_summary.deciding_metric,
            log_key not in ('eval_loss', 'loss'), names.headline_rank nulls last, log_key
    ) <= $most
order by run_id, log_key
