-- The settings of these runs that a search tried, or that are among $names.
select * from run_settings
where run_id in $run_ids and source != 'label' and (source = 'trial_params' or name in $names)
order by name
