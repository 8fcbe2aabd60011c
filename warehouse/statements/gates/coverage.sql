-- How many runs match, and how much of the warehouse check passes over.
select
    count(*) as matching,
    count(*) filter (is_excluded) as excluded,
    count(*) filter (verdict = 'unknown' and not is_excluded) as unjudged,
    (select count(*) from rejects) as rejects,
    (
        select count(distinct path) from log_files
        where status = 'ambiguous' and is_present
    ) as ambiguous,
    (
        select count(distinct path) from staging.stray_job_runs
        where is_open
    ) - (select count(*) from checked_jobs) as elsewhere
from matching_runs
