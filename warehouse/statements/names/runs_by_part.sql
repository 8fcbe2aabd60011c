-- The runs that have this id, or this text in their name. An exact match comes first.
select run_id, run_name from runs
where run_id = $run or ($run != '' and contains(lower(run_name), lower($run)))
order by run_id != $run, run_name != $run, run_name
