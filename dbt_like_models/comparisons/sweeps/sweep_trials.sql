/*
description: >-
  The settings that vary among the sibling runs of a folder and could affect the result, beside each
  run's outcome. Labels count as settings. One row per run and such setting.
schema: main
materialized: view
unique_key: [run_id, name]
columns:
  sweep_id: Identifies the sweep.
  sweep: The sweep's name.
  log_key: The metric that most of the sweep's runs are judged by.
  value_text: The value; (unset) where the file that gives it in other runs leaves it out.
  level: The value in a form in which 8 and 8.0 are equal.
topic: comparisons
traps:
  - outcome repeats for each setting of a run. Filter on one name.
*/
with varying as (
    select scope, cohort_id, name, source, is_label
    from staging.differing_settings
    -- A run without a label is unknown, so a label that has only one value compares nothing.
    where scope = 'sweep' and matters and (values_differ or not is_label)
),

recorded_sources as (
    select distinct run_id, source from run_settings
    where source != 'label'
)

select
    outcomes.cohort_id as sweep_id,
    outcomes.cohort as sweep,
    outcomes.run_id,
    chosen.run_name,
    varying.name,
    coalesce(settings.value_text, '(unset)') as value_text,
    settings.value_number,
    coalesce(settings.level, '(unset)') as level,
    coalesce(settings.source, varying.source) as source,
    outcomes.log_key,
    outcomes.higher_is_better,
    outcomes.outcome,
    outcomes.mismatch,
    chosen.project
from staging.cohort_outcomes as outcomes
inner join varying using (scope, cohort_id)
inner join staging.chosen_runs as chosen using (run_id)
left join staging.comparable_settings as settings
    on outcomes.run_id = settings.run_id and varying.name = settings.name
left join recorded_sources
    on outcomes.run_id = recorded_sources.run_id and varying.source = recorded_sources.source
where
    outcomes.metric_place = 1
    and (settings.run_id is not null or recorded_sources.run_id is not null)
