/*
description: Where eval loss turned up while train loss kept falling, and by how much.
if_empty: In no chosen run did eval loss clearly rise while train loss fell.
params:
  pattern: {type: pattern, default: '*', help: Only runs whose name matches this glob.}
  slight: {type: boolean, default: false, help: Also list rises too slight to be called overfit.}
*/
select
    run_name,
    log_key,
    turn_step,
    best_eval_loss,
    final_eval_loss,
    eval_rise_pct,
    train_fall_pct
from overfitting
semi join staging.chosen_runs using (run_id)
where is_overfit or $slight
order by eval_rise_pct desc nulls last, run_name, log_key
