-- The runs of the base that fail a gate.
select compared_runs.run_name, main_finding
from staging.gate_verdicts
inner join staging.compared_runs using (run_id)
where verdict = 'failed' and not is_new
order by compared_runs.run_name
