/*
description: >-
  The runs whose adapters cannot be loaded, since they were trained on a saved model that is not on
  disk. One row per such run. A base that no training is known to have saved is taken to be at hand.
materialized: view
unique_key: [run_id]
*/
with recursive bases as (
    select distinct run_id, base_model, base_dir, coalesce(base_dir, base_model) as place
    from saved_models
    where weights = 'adapter' and run_id is not null and base_model is not null
),

-- Where the base is a run's folder or lies directly in one, the last scan says whether it is there.
in_run_folders as (
    select bases.run_id, models.run_id as base_run_id, models.weights
    from bases
    left join saved_models as models on bases.place = models.path
    where
        bases.place in (select runs.run_dir from runs)
        or regexp_replace(bases.place, '/[^/]*$', '') in (select runs.run_dir from runs)
),

not_at_their_path as (
    select run_id from bases
    where base_dir is null
),

-- A checkpoint that is not where its path says may have moved. One name alone is too little.
named_tails as (
    select run_id, regexp_extract(path, '([^/]+/)?checkpoint-\d+$') as tail
    from staging.run_paths
    semi join not_at_their_path using (run_id)
    where role = 'adapter' and tail != ''
),

tails_with_weights as (
    select
        tail,
        min(run_id) as first_run_id,
        max(run_id) as last_run_id
    from staging.checkpoint_tails
    where has_weights
    group by tail
),

moved_checkpoints as (
    select
        named_tails.run_id,
        found.tail is not null
        and (found.first_run_id != run_id or found.last_run_id != run_id) as is_on_disk,
        case when found.first_run_id = found.last_run_id then found.first_run_id end as base_run_id
    from named_tails
    left join tails_with_weights as found using (tail)
),

-- A parent that is named without a step was named for its final model.
moved_final_models as (
    select
        parents.run_id,
        parents.parent_run_id as base_run_id,
        finals.run_id is not null as is_on_disk
    from staging.run_parents as parents
    semi join not_at_their_path using (run_id)
    inner join runs on parents.parent_run_id = runs.run_id
    left join saved_models as finals
        on runs.run_dir = finals.path and finals.weights != 'partial'
    where parents.role = 'adapter' and parents.is_final_model
),

sightings as (
    select run_id, base_run_id, coalesce(weights not in ('none', 'partial'), false) as is_on_disk
    from in_run_folders
    union all
    select run_id, base_run_id, is_on_disk from moved_checkpoints
    union all
    select run_id, base_run_id, is_on_disk from moved_final_models
),

-- An adapter on such an adapter does not load either.
baseless as (
    select run_id from sightings
    group by run_id
    having not bool_or(is_on_disk)
    union
    select sightings.run_id
    from sightings
    inner join baseless on sightings.base_run_id = baseless.run_id
)

select run_id from baseless
