/*
description: Every run, with how it ended, its health and its best result.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
*/
select
    run_name,
    status,
    verdict,
    global_step,
    primary_metric,
    best_value,
    final_value,
    after_training_metric,
    after_training_value
from run_summary
where run_name glob $pattern
order by run_name
