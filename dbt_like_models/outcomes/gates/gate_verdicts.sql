/*
description: >-
  What check and compare hold against a run: its health, a job that died, or a newer file that could
  not be read. One row per run with any of those.
materialized: view
unique_key: [run_id]
columns:
  verdict: failed, which fails both gates; or warning.
  main_finding: The gravest cause; a finding, or unread_file.
  first_step: First step that shows it.
  evidence: A sentence that says why.
*/
-- A crash casts no doubt on the steps before it, so run_health only warns of it. But the job did
-- not do its work, even where it was interrupted on purpose.
with causes as (
    select run_id, 1 as priority, verdict, main_finding, first_step, evidence
    from run_health
    where verdict in ('failed', 'warning')
    union all
    select
        run_id,
        2,
        case when crashes.was_complete_and_saved then 'warning' else 'failed' end,
        reported.finding,
        reported.first_step,
        reported.evidence
    from staging.reported_findings as reported
    inner join staging.lost_steps as crashes using (run_id)
    where reported.finding = 'crashed'
    union all
    select run_id, 3, 'failed', 'unread_file', null, evidence
    from staging.unread_files
)

select run_id, verdict, main_finding, first_step, evidence
from causes
qualify row_number() over (partition by run_id order by verdict != 'failed', priority, evidence) = 1
