-- The latest run of each name that a glob matches.
select run_id from staging.namesakes
where run_name = latest_name and (run_name glob $pattern or wanted_name glob $pattern)
order by run_name
