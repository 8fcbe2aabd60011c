-- Each project's totals, and which way its metric is better. The largest project comes first.
with directions as (
    select cohort_id as project, bool_or(higher_is_better) as higher_is_better
    from staging.cohort_outcomes
    where scope = 'project'
    group by cohort_id
)

select *
from project_summary
left join directions using (project)
order by runs desc, project
