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
    after_training_value,
    project
from run_summary
semi join staging.chosen_runs using (run_id)
order by run_name
