/*
description: >-
  Each model's latest score on each benchmark, beside that of the model that it was tuned from.
  Models from the hub, and those that fit no run, have rows too. One row per model and log_key.
schema: main
materialized: table
unique_key: [status, model, step, log_key]
columns:
  run_id: The run that saved the model; NULL unless status is attached.
  run_name: That run's name.
  project: That run's project.
  model: The run's name; for a model of no run, its name in the file.
  step: The model's step; NULL for a final model, or where it is not known.
  status: attached, hub, unmatched, ambiguous or forgotten, as in results.
  log_key: The key in results, with a tag such as @5shot where it was measured in several ways.
  value: The score.
  higher_is_better: Which way is better; NULL where nothing says.
  metric: What was measured, such as acc or exact_match.
  path: The file of results, or the spreadsheet.
  base: >-
    The nearest model that this one descends from, and that was measured in the same way: a parent
    run's checkpoint or final model, or else a base that a file names.
  base_value: The base's score.
  change: value minus base_value.
  is_within_error: >-
    The change is no larger than its standard error; NULL where neither score has one.
topic: results
traps:
  - >-
    Filter on one log_key. Those of one task can differ in shots, filter, sample_limit, harness,
    eval_setup or task_set, and do not compare.
  - A run has a row for each model that was scored. Its best is in leaderboard.
  - The total of a benchmark and its parts all have rows. Average `where not is_detail`.
*/
-- Each scored run, and the runs above it. The list of those visited ends a chain that loops.
with recursive ancestors (run_id, ancestor_id, step, is_final, depth, visited) as (
    select distinct run_id, run_id as ancestor_id, null::bigint, false, 0, [run_id]
    from staging.model_scores
    where run_id is not null

    union all

    select
        ancestors.run_id,
        parents.parent_run_id,
        parents.parent_step,
        parents.is_final_model,
        ancestors.depth + 1,
        list_append(ancestors.visited, parents.parent_run_id)
    from ancestors
    inner join staging.run_parents as parents on ancestors.ancestor_id = parents.run_id
    where not list_contains(ancestors.visited, parents.parent_run_id)
),

bases_of_runs as (
    select run_id, base_model from staging.run_facts
    union
    select run_id, base_model from saved_models
    union
    select run_id, base_model from results
),

-- A copy of a run repeats its original's scores, and is listed only with those of its own.
scores as (
    select model_scores.*, row_number() over (order by status, model, step, log_key) as score_id
    from staging.model_scores
    left join staging.duplicates using (run_id)
    where not is_borrowed or duplicates.duplicate_of is null
),

final_steps as (
    select run_id, max(step) as step from staging.run_models
    where not is_checkpoint
    group by run_id
),

-- The models that each score may descend from, and the names of each score's own model.
mentions as (
    select score_id, run_id, log_key, base_model as written, -1 as depth from scores
    union all
    select scores.score_id, scores.run_id, scores.log_key, bases.base_model, ancestors.depth
    from scores
    inner join ancestors using (run_id)
    inner join bases_of_runs as bases on ancestors.ancestor_id = bases.run_id
    union all
    select score_id, run_id, log_key, unnest([named_model, model_dir]), null from scores
),

-- Qwen/Qwen3-8B is also Qwen/Qwen3-8B@main, that name with a commit, and a folder of the hub's
-- cache such as models--Qwen--Qwen3-8B/snapshots/1a2b.
spelled as (
    select
        *,
        regexp_replace(
            replace(lower(written), '\', '/'), '^\./|/+$|@(main|[0-9a-f]{7,40})$', '', 'g'
        ) as path,
        regexp_extract(path, '(^|/)models--([^/]+)/snapshots/', 2) as cached,
        if(cached = '', path, replace(cached, '--', '/')) as name,
        regexp_extract(name, '([^/]+/)?[^/]+$') as ending
    from mentions
    where written is not null
),

-- A path means a run's model if only one run's goes by it. A relative one was most likely meant
-- from a folder above the run that names it.
by_name as (
    select
        named.score_id,
        base.score_id as base_id,
        base.run_id is not null as is_parent,
        named.depth
    from spelled as named
    inner join spelled as base using (log_key, ending)
    left join runs as child on named.run_id = child.run_id
    where
        named.depth is not null
        and base.depth is null
        and base.score_id != named.score_id
        and case
            when base.run_id is null then base.name = named.name
            when base.run_id = named.run_id then false
            when regexp_matches(named.name, '^/|:/') then base.name = named.name
            -- A name such as org/model is left to the run's lineage, which tells it from a folder.
            when regexp_matches(named.name, '/.*/|/(final|last|merged)[^/]*$')
                then
                    ends_with(base.name, '/' || named.name)
                    and starts_with(lower(child.run_dir), left(base.name, -length(named.name)))
        end
    qualify
        base.run_id is null
        or count(distinct base.run_id) over (partition by named.score_id, named.name) = 1
),

-- A parent's final model and the checkpoint of the same step stand for each other.
by_lineage as (
    select
        scores.score_id,
        base.score_id as base_id,
        true as is_parent,
        ancestors.depth - 1 as depth,
        ancestors.is_final != (base.step is null) as is_stand_in
    from scores
    inner join ancestors using (run_id)
    inner join runs as parent on ancestors.ancestor_id = parent.run_id
    left join final_steps on parent.run_id = final_steps.run_id
    inner join scores as base
        on
            parent.run_name = base.model
            and parent.run_id = base.run_id
            and scores.log_key = base.log_key
    where
        ancestors.depth > 0
        and (
            ancestors.is_final and base.step is null
            or ancestors.step = coalesce(base.step, final_steps.step)
        )
),

candidates as (
    select * from by_lineage
    union all
    select *, false from by_name
),

baselines as (
    select
        candidates.score_id,
        base.model || if(is_parent and base.step is not null, ' at step ' || base.step, '') as base,
        base.value as base_value,
        base.std_error as base_error
    from candidates
    inner join scores as base on candidates.base_id = base.score_id
    qualify row_number() over (
        partition by candidates.score_id order by not is_parent, depth, is_stand_in, base_id
    ) = 1
)

select
    run_id,
    runs.run_name,
    run_labels.project,
    scores.model,
    scores.step,
    scores.status,
    scores.log_key,
    scores.value,
    scores.std_error,
    scores.higher_is_better,
    baselines.base,
    baselines.base_value,
    if(isfinite(scores.value - base_value), scores.value - base_value, null) as change,
    abs(change) <= sqrt(list_sum([pow(scores.std_error, 2), pow(baselines.base_error, 2)]))
        as is_within_error,
    scores.task,
    scores.metric,
    scores.filter,
    scores.shots,
    scores.sample_limit,
    scores.harness,
    scores.eval_setup,
    scores.task_set,
    scores.is_detail,
    scores.model_dir,
    scores.path,
    scores.evaluated_at
from scores
left join baselines using (score_id)
left join runs using (run_id)
left join staging.run_labels using (run_id)
