-- Of these runs, those whose job died once their last step was saved.
select run_name, evidence
from staging.reported_findings
inner join runs using (run_id)
inner join staging.lost_steps using (run_id)
where finding = 'crashed' and was_complete_and_saved and run_id in $run_ids
order by run_name
