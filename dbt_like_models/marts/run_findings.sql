/*
description: What went wrong, from which step, and the evidence. One row per run and finding.
materialized: table
per_run: true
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
*/
with earliest as (
    select *
    from staging.reported_findings
    qualify row_number() over (
        partition by run_id, finding order by severity = 'info', first_step, evidence
    ) = 1
),

explained as (
    select
        run_id,
        unnest(string_split(explains, ',')) as finding
    from earliest
)

select
    run_id,
    runs.run_name,
    finding,
    earliest.severity,
    row_number() over (
        partition by run_id
        order by list_position(['failed', 'warning', 'info'], severity), earliest.priority, finding
    ) as priority,
    earliest.first_step,
    earliest.last_step,
    coalesce(earliest.evidence, 'The rule gave no evidence.') as evidence
from earliest
anti join explained using (run_id, finding)
inner join runs using (run_id)
