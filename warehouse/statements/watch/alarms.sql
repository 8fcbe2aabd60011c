-- The findings that are worth an event.
select run_id, finding, severity, first_step, evidence from run_findings
where severity != 'info'
order by priority
