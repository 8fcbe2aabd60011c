-- The primary metrics of these runs, the commonest first.
select primary_metric from run_summary
where run_id in $run_ids
group by primary_metric
order by count(*) desc, primary_metric asc
