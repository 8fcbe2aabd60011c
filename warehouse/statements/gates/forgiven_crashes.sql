-- A crashed run that was since replaced or deleted passes only if a run that takes its place is
-- checked too. Checked alone, it still fails.
select distinct run_id
from staging.past_crashes
semi join checked_runs using (run_id)
where
    case
        when successor_id is null
            then exists (
                select others.run_id from checked_runs as others
                semi join staging.present_runs using (run_id)
            )
        else successor_id in (select successors.run_id from checked_runs as successors)
    end
