-- The saved model to use of each of these runs.
select run_id, path, step, value, is_measured, is_checkpoint, not is_unjudged as is_best
from staging.saved_checkpoints
where run_id in $run_ids and is_to_use
