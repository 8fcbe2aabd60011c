/*
description: >-
  The mean and spread of runs that differ only in seed or fold, and whether the best group's lead is
  more than that noise. One row per project and group; and per metric, after a statement such as
  `set variable metric = ['accuracy', 'f1']`.
schema: main
materialized: view
unique_key: [project, group_id, log_key]
columns:
  project: The label project, or else the one that the run's folder suggests.
  log_key: The metric that most of the project's runs are judged by.
  ci_low: Lower end of the 95% interval of the mean, by Student's t.
  ci_high: Its upper end.
  against_best: >-
    best; worse, where Welch's test tells it from the best at 5%; or within noise. NULL where either
    has one run, or the scales or directions are mixed.
  note: Cautions, with semicolons between.
topic: comparisons
traps:
  - >-
    place 1 is the best mean, which may be the lowest. A later place that is within noise is not
    shown to be worse.
*/
with tests as (
    select
        subject,
        log_key,
        max(ci_low) filter (kind = 'own mean') as ci_low,
        max(ci_high) filter (kind = 'own mean') as ci_high,
        max(
            case
                when is_tie then 'best'
                when beyond_noise then 'worse'
                when not beyond_noise then 'within noise'
            end
        ) filter (kind = 'against best') as against_best
    from staging.welch_tests
    where kind != 'compare'
    group by subject, log_key
),

cautions as (
    select cohort_id as project, log_key, string_agg(caution, '; ' order by caution) as cautions
    from staging.metric_cautions
    where scope = 'project'
    group by cohort_id, log_key
)

select
    project,
    group_id,
    group_names.group_name,
    means.log_key,
    means.runs,
    means.mean,
    means.std,
    tests.ci_low,
    tests.ci_high,
    case when not means.is_unranked then tests.against_best end as against_best,
    means.place,
    nullif(concat_ws(
        '; ',
        means.note,
        means.lone_leader || ' beats this mean, but has no repeats and so no row',
        'not parted by the label ' || group_names.pooled_labels,
        cautions.cautions
    ), '') as note,
    means.metric_place
from staging.group_means as means
inner join staging.group_names using (project, group_id)
left join cautions using (project, log_key)
left join tests on project || '/' || group_id = tests.subject and means.log_key = tests.log_key
qualify means.metric_place = min(means.metric_place) over (partition by project, means.log_key)
