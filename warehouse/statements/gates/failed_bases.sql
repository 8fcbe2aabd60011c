-- The runs of the session's variable base that fail a gate.
select run_name, main_finding
from staging.gate_verdicts
inner join runs using (run_id)
where verdict = 'failed' and list_contains(getvariable('base'), run_id)
order by run_name
