/*
description: Which runs are broken, why, and from which step; the worst first.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  verdict:
    type: text
    default: null
    help: Only runs with this verdict.
    one_of: select unnest(['failed', 'warning', 'ok', 'unknown'])
*/
select
    run_name,
    verdict,
    main_finding,
    first_step,
    evidence
from run_health
semi join staging.chosen_runs using (run_id)
where verdict = coalesce($verdict, verdict)
order by list_position(['failed', 'warning', 'unknown', 'ok'], verdict), run_name
