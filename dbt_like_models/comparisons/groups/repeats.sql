/*
description: >-
  Which runs repeat one experiment: those of a project that differ only in seed or fold or, where
  the session's variable by is set, that share those settings or labels. A label parts them when
  they all carry it and each of its values is shared. One row per such run.
materialized: view
unique_key: [run_id]
columns:
  project: The run's project.
  group_id: Identifies the group within its project.
  place: What its runs' names share, where their settings alone did not make the group.
  seeds_repeat: Two of its runs have the same seed and fold, so something unrecorded may differ.
*/
with members as (
    select * from staging.recipes
    where draw is not null or split_by is not null
),

-- A label is tried on all the runs with one recipe, and on those of them whose names agree.
pools as (
    select
        run_id,
        project,
        unnest([false, true]) as is_by_name,
        case when is_by_name then recipe || place else recipe end as pool
    from members
),

sized as (
    select *, count(*) over (partition by project, is_by_name, pool) as pool_size
    from pools
),

-- The size of the data is tried as a label is, since no other setting may show that it changed.
pooled_labels as (
    select
        sized.*,
        name,
        level,
        is_label,
        value_number,
        count(*) over (partition by project, is_by_name, pool, name, level) as runs_with_value
    from sized
    inner join staging.comparable_settings using (run_id)
    where (is_label and role is distinct from 'seed') or counts_examples
),

parting_labels as (
    select * from pooled_labels
    window one_label as (partition by project, is_by_name, pool, name)
    qualify
        count(*) over one_label = pool_size
        and min(runs_with_value) over one_label > 1
        and (
            is_label
            or max(value_number) over one_label
            > (1 + $data_size_margin) * min(value_number) over one_label
        )
),

parts as (
    select
        run_id,
        string_agg(name || '=' || level, ' ' order by name) filter (not is_by_name) as of_recipe,
        string_agg(name || '=' || level, ' ' order by name) filter (is_by_name) as of_place
    from parting_labels
    group by run_id
),

placed as (
    select
        *,
        count(*) over (partition by project, recipe, of_recipe, place) as runs_in_place
    from members
    left join parts using (run_id)
),

-- Equal settings make a group if the seeds are recorded and none repeats. Otherwise the runs differ
-- in something that no file records, and their names must agree too, or their folders. That is so
-- too where the names make several groups by themselves, as ours/seed-* and baseline/seed-* do.
keyed as (
    select
        * exclude (place),
        min(place) over same_settings != max(place) over same_settings
        and min(runs_in_place) over same_settings > 1 as names_make_groups,
        count(distinct draw) over same_settings = count(*) over same_settings
        and bool_and(has_seed_setting) over same_settings
        and not names_make_groups as settings_suffice,
        case when split_by is null and not settings_suffice then place end as shared_place,
        coalesce(
            split_by,
            concat(
                recipe, of_recipe, shared_place, case when not settings_suffice then of_place end
            )
        ) as group_id
    from placed
    window same_settings as (partition by project, recipe, of_recipe)
)

select
    run_id,
    project,
    group_id,
    split_by,
    shared_place as place,
    split_by is null and count(distinct draw) over one_group < count(*) over one_group
        as seeds_repeat
from keyed
window one_group as (partition by project, group_id)
qualify
    split_by is not null
    or count(distinct draw) over (partition by project, recipe, shared_place) > 1
