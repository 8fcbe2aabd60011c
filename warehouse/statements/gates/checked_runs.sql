-- The runs that check judges.
select run_id, run_name from matching_runs
where not is_excluded
