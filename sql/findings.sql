/*
description: Every finding of every run, not only the main one.
params:
  run: {type: run, default: null, help: Only this run.}
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
select
    run_name,
    severity,
    finding,
    first_step,
    last_step,
    evidence
from run_findings
semi join staging.chosen_runs using (run_id)
where run_id = coalesce($run, run_id)
order by run_name, priority
