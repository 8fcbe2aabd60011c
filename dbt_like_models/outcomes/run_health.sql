/*
description: Whether a run is sound, and if not, the cause. One row per run.
schema: main
materialized: table
unique_key: [run_id]
vars:
  verdict_min_points:
    default: 5
    description: Train points that a run needs to be called ok or flat; three evals also make it ok.
  lasting_points:
    default: 3
    description: Entries or points in which a fault must show before it is taken to last.
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  verdict:
    description: failed, warning, ok, or unknown where it is too early or there is too little data.
    tests: [not_null, {accepted_values: [failed, warning, ok, unknown]}]
  main_finding: The gravest finding, a cause before its symptoms; NULL for ok and unknown.
  first_step: First step that shows the main finding.
  evidence: A sentence with the numbers behind the main finding.
  findings: All the run's findings, gravest first, with commas between.
asserts: ["(main_finding is not null) = (verdict in ('failed', 'warning'))"]
topic: health
traps:
  - unknown is not ok, so `verdict != 'failed'` lets unjudged runs through.
*/
-- A run that is still warming up gets no finding for being flat or at chance, and no `ok` either.
with too_early as (
    select run_id
    from staging.run_progress
    left join staging.chance_levels using (run_id)
    where is_too_early or (not is_past_warm_up and (is_flat or has_huge_loss))
),

judgeable as (
    select distinct run_id
    from staging.series_shapes
    anti join too_early using (run_id)
    where entries >= if(source = 'train', $verdict_min_points, $lasting_points)
),

listed as (
    select
        run_id,
        string_agg(finding, ', ' order by priority) as findings
    from run_findings
    group by run_id
),

gravest as (
    select *
    from run_findings
    where priority = 1 and severity != 'info'
)

select
    run_id,
    runs.run_name,
    coalesce(gravest.severity, if(judgeable.run_id is null, 'unknown', 'ok')) as verdict,
    gravest.finding as main_finding,
    gravest.first_step,
    gravest.evidence,
    listed.findings,
    run_labels.project
from runs
inner join staging.run_labels using (run_id)
left join gravest using (run_id)
left join listed using (run_id)
left join judgeable using (run_id)
