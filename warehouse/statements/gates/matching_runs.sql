-- The runs that a pattern matches. One whose name was taken is matched by that name too, so a
-- reused folder is never missed.
select run_id, run_name, is_excluded, verdict
from staging.namesakes
inner join run_summary using (run_id, run_name)
where
    (run_name glob $pattern or wanted_name glob $pattern)
    and (run_name = latest_name or not $only_latest)
