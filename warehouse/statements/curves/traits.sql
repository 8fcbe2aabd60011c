-- The settings and labels of these runs, with their project and their folder.
select run_id, name, value_text, value_number from run_settings
where run_id in $run_ids and name not in ('project', 'folder')
union all
select run_id, 'project', project, null from run_summary
where run_id in $run_ids
union all
select run_id, 'folder', regexp_replace(run_name, '[^/]*$', '*'), null from runs
where run_id in $run_ids
