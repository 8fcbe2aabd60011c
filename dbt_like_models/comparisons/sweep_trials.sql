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
  level: The value in a form in which 8 and 8.0 are equal.
*/
with settings as (
    select
        outcomes.cohort_id as sweep_id,
        outcomes.cohort as sweep,
        run_id,
        run_settings.run_name,
        run_settings.name,
        run_settings.value_text,
        run_settings.value_number,
        coalesce(run_settings.value_number::varchar, run_settings.value_text) as level,
        run_settings.source,
        outcomes.log_key,
        outcomes.higher_is_better,
        outcomes.outcome,
        outcomes.mismatch
    from staging.cohort_outcomes as outcomes
    inner join run_settings using (run_id)
    inner join staging.setting_roles using (name)
    where
        outcomes.scope = 'sweep'
        and (coalesce(setting_roles.role != 'inert', true) or run_settings.source = 'label')
),

sweeps as (
    select
        sweep_id,
        count(*) filter (name = 'learning_rate') as runs_with_arguments,
        count(distinct level) filter (name = 'model_type') > 1
        or count(distinct level) filter (name like '%name_or_path') > count(distinct name)
        filter (name like '%name_or_path') as model_varies
    from settings
    group by sweep_id
),

varying as (
    select
        sweep_id,
        name,
        -- What the state file shows only stands in for arguments that no file gives.
        bool_and(settings.source = 'trainer_state.json')
        and count(*) <= sweeps.runs_with_arguments as repeats_an_argument,
        -- Where the model itself varies, the many differences in its config follow from that.
        bool_and(settings.source = 'config.json')
        and name not in ('_name_or_path', 'model_type')
        and sweeps.model_varies as follows_the_model
    from settings
    inner join sweeps using (sweep_id)
    group by sweep_id, name, sweeps.runs_with_arguments, sweeps.model_varies
    having min(level) != max(level) and not repeats_an_argument and not follows_the_model
)

select settings.*
from settings
semi join varying using (sweep_id, name)
