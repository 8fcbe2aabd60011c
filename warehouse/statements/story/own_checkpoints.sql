-- The saved models of these runs, those that they share with a fork included.
with owners as (
    select run_id, path from checkpoints
    union
    select run_id, path from staging.run_models
)

select owners.run_id, checkpoints.* exclude (run_id, run_name)
from checkpoints
inner join owners using (path)
where owners.run_id in $run_ids
order by not is_checkpoint, step, path
