/*
description: >-
  The project and the sweep that a run's place on disk suggests. A folder whose name spells a
  setting, as bert-lr0.001 does, is a level of a sweep and names neither. One row per run.
materialized: table
per_run: true
unique_key: [run_id]
columns:
  project: >-
    The top folder under the source. For a run directly in the source, or below levels of a sweep
    there, the source's own name. For a run that only a tracker knows, its project there.
  is_named_after_source: The project is the source itself, which may hold unrelated runs.
  sweep_dir: >-
    The nearest folder above the run, or above a tracker's output_dir, that is no level of a sweep.
  sweep_name: A glob on the names of the runs in that folder; for the source itself, its name.
*/
-- Such a run lies among those of all the tracker's other projects. Its place is where it saved.
with only_tracked as (
    select run_id, true as is_only_tracked, arg_max(saved_into, launch) as saved_into
    from launches
    inner join runs using (run_id)
    where tracker_id is not null and starts_with(launches.path, runs.run_dir || '/')
    group by run_id
),

-- An archive counts as a folder of its name, and as one with a folder of that name inside it.
paths as (
    select
        *,
        coalesce(only_tracked.saved_into, runs.run_dir) as place,
        regexp_extract(place, '(?i)^(.*?)\.(?:zip|tar(?:\.\w+)?|t[bgx]z2?|tzst)::(.*)$', 1)
            as archive,
        if(archive = '', '', substring(place, instr(place, '::') + 2)) as inner_path,
        case
            when archive = '' then place
            when split_part(archive, '/', -1) = split_part(inner_path, '/', 1)
                then regexp_replace(archive, '[^/]*$', '') || inner_path
            else archive || '/' || inner_path
        end as folder_path
    from runs
    left join only_tracked using (run_id)
),

placed as (
    select
        *,
        -- The pattern stands here, and not in a step of its own, so that it is compiled only once.
        -- A word such as r may be part of a model's name, so it counts only among other settings.
        '[-_=]?[.\d]+(?:e-?\d+)?' as number,
        '(?:lr|learning.?rate|seed|fold|bs|batch.?size|wd|weight.?decay)' || number as sure_setting,
        '(?:r|rank|alpha|beta|batch|ep|epochs?|warmup|dropout)' || number as likely_setting,
        format(
            '(?i:(?:[^/]*[-_, ])?{0}(?:[-_, ][^/]*)?|{1}(?:[-_, ]{1})*)',
            sure_setting, likely_setting
        ) as sweep_level,
        string_split(rtrim(folder_path, '/'), '/') as folders,
        string_split(run_name, '/') as name_parts,
        -- The top folder is the run's own if nothing follows it in the run's name.
        folders[-1] = top_folder
        and not list_contains(name_parts[1:-2], top_folder)
        and top_folder in (name_parts[-1], regexp_replace(name_parts[-1], '@\d+$', ''))
            as is_top_folder,
        len(folders) - list_position(list_reverse(folders), top_folder) as folders_above_top,
        regexp_replace(
            array_to_string(folders[1:folders_above_top], '/'), '(/' || sweep_level || ')+$', ''
        ) as source_dir,
        case
            -- A project's name goes into reports, and a home folder's name is a login.
            when regexp_full_match(source_dir, '(\w:)?/(home|Users)/[^/]+') then 'home'
            else nullif(rtrim(split_part(source_dir, '/', -1), ':'), '')
        end as source_name,
        regexp_full_match(top_folder, sweep_level) as top_is_sweep_level,
        regexp_replace(array_to_string(folders[1:-2], '/'), '(/' || sweep_level || ')+$', '')
            as sweep_dir,
        regexp_replace('/' || run_name, '/(' || sweep_level || '/)*[^/]*$', '/*')[2:] as sweep_glob
    from paths
)

select
    run_id,
    (is_top_folder or top_is_sweep_level) is true and source_name is not null
    and is_only_tracked is null as is_named_after_source,
    if(is_named_after_source, source_name, coalesce(top_folder, name_parts[1])) as project,
    sweep_dir || if(is_only_tracked and saved_into is null, '/' || top_folder, '') as sweep_dir,
    coalesce(if(is_only_tracked, null, nullif(sweep_glob, '*')), project) as sweep_name
from placed
