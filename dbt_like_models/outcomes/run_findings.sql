/*
description: What went wrong, from which step, and the evidence. One row per run and finding.
schema: main
materialized: table
unique_key: [run_id, finding]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  finding: {description: 'What was found, such as diverged or overfit.', tests: [not_null]}
  severity:
    description: failed, warning or info.
    tests: [not_null, {accepted_values: [failed, warning, info]}]
  priority: Order among the run's findings, from 1; causes come before symptoms.
  first_step: First step that shows it; 0 where it holds from the start.
  last_step: Last step that shows it.
  evidence: {description: A sentence with the numbers., tests: [not_null]}
topic: health
traps:
  - >-
    A run can have several findings, and those of severity info are no faults. Count distinct
    run_id, or use run_health.
*/
with reported as (
    select * from staging.reported_findings
    union all
    select * from staging.cross_run_findings
)

select
    run_id,
    runs.run_name,
    finding,
    reported.severity,
    row_number() over (
        partition by run_id
        order by list_position(['failed', 'warning', 'info'], severity), reported.priority, finding
    ) as priority,
    reported.first_step,
    reported.last_step,
    coalesce(reported.evidence, 'The rule gave no evidence.') as evidence,
    run_labels.project
from reported
inner join runs using (run_id)
inner join staging.run_labels using (run_id)
where not reported.is_explained
