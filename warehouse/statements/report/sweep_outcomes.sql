-- Every run of each sweep, with its outcome, which is NULL where the run lacks the sweep's metric.
select cohort_id as sweep_id, list((run_id, outcome) order by run_id) as outcomes
from staging.cohort_outcomes
where scope = 'sweep'
group by cohort_id
