-- The commonest eval key of the runs none of whose evals has a direction.
with directed_evals as (
    select run_id from staging.scored_series
    where source = 'eval' and higher_is_better is not null
)

select log_key
from staging.metric_names
anti join directed_evals using (run_id)
semi join staging.chosen_runs using (run_id)
semi join staging.eval_series using (run_id, log_key)
where kind is null
group by log_key
order by count(*) desc, log_key asc
limit 1
