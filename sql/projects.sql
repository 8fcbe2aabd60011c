/*
description: Each project's runs, failures, best result, hours and the disk space that could go.
if_empty: No run is chosen.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
select
    project,
    runs,
    failed,
    warned,
    metric,
    best_value,
    best_run,
    est_hours,
    reclaimable_bytes,
    note
from project_summary
order by runs desc, project asc
