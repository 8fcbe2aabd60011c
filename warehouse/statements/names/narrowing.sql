-- How many runs are left after each step by which the session's variables choose them.
select
    (select count(*) from runs) as stored_runs,
    (
        select count(*) from staging.named_runs
        where not is_ambiguous
    ) as named_runs,
    count(*) as chosen_runs,
    count(*) filter (is_counted) as counted_runs
from staging.run_cohorts
where scope = 'all'
