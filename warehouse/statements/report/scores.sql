-- Up to $most metrics that each of these runs could be compared by, with its best and final. The
-- flags are those by which staging.cohort_metrics chooses a metric.
select
    leaderboard.*,
    log_key = coalesce(run_summary.deciding_metric, 'loss') as is_deciding,
    log_key = run_metrics.primary_key and log_key != run_metrics.progress_key as stands_still,
    log_key = run_metrics.progress_key and log_key != run_metrics.primary_key as stands_in
from leaderboard
inner join run_summary using (run_id)
left join staging.run_metrics using (run_id)
left join staging.metric_names as names using (run_id, log_key)
where run_id in $run_ids
qualify
    row_number() over (
        partition by run_id
        order by
            (is_deciding or stands_in) is not true, log_key not in ('eval_loss', 'loss'),
            names.headline_rank nulls last, log_key
    ) <= $most
order by run_id, log_key
