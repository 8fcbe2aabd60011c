/*
description: >-
  The paths that a run's folder has gone by, and those of other models that a run, an adapter or a
  link names, in one spelling. One row per path, role and whoever names it.
materialized: table
unique_key: [named_by, role, path, may_be_hub_id]
columns:
  run_id: The run; NULL for a link, and for an adapter of no run.
  named_by: The run's name, or else the path of the link or adapter.
  role:
    description: >-
      folder and output_dir for the run's own; resume, continues, adapter or base for what it began
      from; best for a best checkpoint outside it; link; or uses for any other setting.
    tests:
      - accepted_values: [folder, output_dir, resume, continues, adapter, base, best, link, uses]
  path: In lower case, with single slashes between its parts and no dots for parts.
  may_be_hub_id: As written, it has the form of a model's id on the Hub.
*/
with settings as (
    select
        run_id,
        case regexp_extract(name, '[^.]*$')
            when 'output_dir' then 'output_dir'
            -- It is often a copy of output_dir, and names no model that the run needs.
            when 'run_name' then null
            when 'resume_from_checkpoint' then 'resume'
            when 'adapter_name_or_path' then 'continues'
            when 'adapters' then 'continues'
            when 'base_model_name_or_path' then 'adapter'
            else
                case
                    when name in (
                        'model_name_or_path', 'model', 'model_name', '_name_or_path',
                        'sft_model_path'
                    ) then 'base'
                    when contains(lower(value_text), 'checkpoint') then 'uses'
                end
        end as role,
        -- A list of paths is stored with commas between them, but one path may hold a comma too.
        unnest(list_append(string_split(value_text, ','), value_text)) as written
    from params
    where value_number is null and role is not null
),

-- A run that was resumed into a new folder still has its best checkpoint in the old one.
bests_elsewhere as (
    select run_id, 'best' as role, runs.best_model_checkpoint as written
    from runs
    inner join staging.run_facts as facts using (run_id)
    anti join state_files as own
        on
            runs.run_id = own.run_id
            and facts.best_checkpoint_step = own.global_step
            and own.is_checkpoint
    where facts.best_checkpoint_step is not null
),

mentions as (
    select * from settings
    union by name
    select * from bests_elsewhere
    union by name
    select run_id, 'folder' as role, run_dir as written from runs
    union by name
    select run_id, 'adapter' as role, base_model as written, run_dir as place from saved_models
    where base_model is not null
    union by name
    select run_id, 'adapter' as role, base_dir as written, run_dir as place from saved_models
    where base_dir is not null
    union by name
    select 'link' as role, links_to as written, path as place from saved_models
    where links_to is not null
),

spelled as (
    select distinct
        run_id,
        coalesce(runs.run_name, mentions.place) as named_by,
        mentions.role,
        array_to_string(
            list_filter(
                regexp_split_to_array(
                    -- What comes before a .. says nothing of where the path leads.
                    regexp_replace(lower(trim(mentions.written)), '^.*\.\.[/\\]', ''), '[/\\]|::'
                ),
                lambda part: part not in ('', '.', '~')
            ),
            '/'
        ) as path,
        regexp_full_match(mentions.written, '\w[\w.-]*(/[\w.-]+)?') as may_be_hub_id
    from mentions
    left join runs using (run_id)
)

select * from spelled
where path != ''
