/*
description: >-
  Which checkpoints to keep and which could go. Advice only; nothing is deleted. One row per
  checkpoint folder that was on disk at the last scan.
materialized: table
unique_key: [path]
columns:
  run_id:
    description: The run that keeps it, or else the first by name of those that share it.
    tests: [not_null, {relationships: runs.run_id}]
  path: {description: The checkpoint folder., tests: [not_null]}
  advice:
    description: keep, or reclaimable where no run has a reason to keep it.
    tests: [not_null, {accepted_values: [keep, reclaimable]}]
  reason: {description: Why., tests: [not_null]}
  bytes: Size of all files in the folder at the last scan.
  primary_metric: The log_key that the run is judged by.
  runs_sharing: Number of runs whose history includes this checkpoint; above 1 for forks.
*/
with claims as (
    select
        saved.*,
        run_summary.run_name,
        run_summary.primary_metric,
        concat_ws(
            ', ',
            if(saved.is_best, if(saved.is_measured, 'best saved', 'best saved (estimated)'), null),
            if(saved.is_least_bad, 'least bad', null),
            if(saved.has_best_eval_after_failure, 'best eval, though after the failure', null),
            if(saved.has_lowest_eval_loss and not saved.is_best, 'lowest eval loss', null),
            'last before ' || saved.precedes_finding,
            if(saved.is_trainer_best, 'Trainer''s best', null),
            if(saved.is_latest, 'latest', null),
            if(saved.is_unjudged and not saved.is_latest, 'no metric to judge by', null)
        ) as reasons
    from staging.saved_checkpoints as saved
    inner join run_summary using (run_id)
),

-- A later training may have been written into a checkpoint's folder.
homes as (
    select distinct
        regexp_extract(run_dir, '^(.*?/(?:(?:tmp-)?checkpoint-\d+|last-checkpoint))/', 1)
            as checkpoint_dir
    from runs
)

select
    claims.run_id,
    claims.run_name,
    checkpoint_dir as path,
    claims.step,
    if(claims.reasons != '' or homes.checkpoint_dir is not null, 'keep', 'reclaimable') as advice,
    case
        when claims.reasons != '' then claims.reasons
        when homes.checkpoint_dir is not null then 'holds another run'
        else 'neither best nor latest'
    end as reason,
    max(claims.checkpoint_bytes) over sharers as bytes,
    claims.primary_metric,
    claims.value,
    claims.is_measured,
    count(*) over sharers as runs_sharing
from claims
left join homes using (checkpoint_dir)
window sharers as (partition by checkpoint_dir)
qualify row_number() over (sharers order by claims.reasons = '', claims.run_name) = 1
