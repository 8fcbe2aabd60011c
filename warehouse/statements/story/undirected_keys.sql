-- The eval keys of these runs that have no direction.
select run_id, log_key
from staging.eval_series
inner join staging.metric_names as names using (run_id, log_key)
where run_id in $run_ids and eval_series.higher_is_better is null and names.kind is null
order by length(log_key), log_key
