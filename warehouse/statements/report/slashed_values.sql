-- The settings of grouped runs that may be paths, the longest first.
select distinct value_text from run_settings
semi join staging.repeats using (run_id)
where source != 'label' and regexp_matches(value_text, '[/\\]')
order by length(value_text) desc
