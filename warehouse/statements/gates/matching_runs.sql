-- The runs that the session's variables choose.
select run_id, run_name, is_excluded, verdict
from run_summary
semi join staging.chosen_runs using (run_id)
