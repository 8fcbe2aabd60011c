/*
description: >-
  Whether the run in the session's variable new passes against those in base. The variable metric
  names the log_key that decides, and bound the percentage by which it may be worse. One row per
  comparison, so none without those variables.
materialized: view
unique_key: [metric]
columns:
  metric: The log_key that decides. By default it is the base's, so a new run that lacks it fails.
  passed: Nothing is held against the new run, and it is no worse than the bound allows.
  reason: A sentence that says why.
  near_job: The evidence of a job that died unsaved near the new run, and is not held against it.
*/
with usual_metrics as (
    select deciding_metric
    from run_summary
    where list_contains(getvariable('base')::varchar[], run_id) and deciding_metric is not null
    group by deciding_metric
    order by count(*) desc, deciding_metric asc
    limit 1
),

asked as (
    select
        status,
        coalesce(getvariable('metric')::varchar, (select deciding_metric from usual_metrics))
            as metric
    from run_summary
    where run_id = getvariable('new')::varchar
),

-- A run in progress has not had the steps that the base's best took, so it meets the base halfway.
measured as (
    select
        comparison.*,
        max(new) filter (moment = 'final') over () as final_value,
        metric || ' at '
        || case when moment = 'shared step' then format('step {:,}', step) else moment end
            as subject,
        -- Any change from a base of 0 is past any percentage of it.
        coalesce(abs(change_pct), 'infinity'::double) as percentage,
        percentage / (1 + 1e-9) <= getvariable('bound')::double as is_within_bound
    from staging.comparison
    inner join asked using (metric)
    where moment != 'shared step' or asked.status = 'unfinished'
    order by list_position(['shared step', 'best', 'final'], moment)
    limit 1
),

nearest_job as (
    select
        stray_jobs.evidence,
        concerned.is_in_run_folder or getvariable('wants_latest')::boolean is true as is_held
    from staging.stray_job_runs as concerned
    inner join staging.stray_jobs using (path)
    where concerned.run_id = getvariable('new')::varchar and concerned.is_open
    order by not concerned.is_in_run_folder asc, stray_jobs.modified_at desc, path asc
    limit 1
),

objections as (
    select
        coalesce(
            (
                select format('The new run failed: {}. {}', main_finding, evidence)
                from staging.gate_verdicts
                where run_id = getvariable('new')::varchar and verdict = 'failed'
            ),
            (
                select 'The base is not current. ' || min(evidence)
                from staging.unread_files
                where list_contains(getvariable('base')::varchar[], run_id)
            ),
            case when is_held then 'A later job died before it saved. ' || nearest_job.evidence end,
            case
                when asked.metric is null then 'The base has no metric to compare by.'
                when measured.metric is null
                    then asked.metric || ' is missing from the new run or from the base.'
                when isfinite(final_value) is not true
                    then format('The new run''s last {} is not finite.', asked.metric)
                when mismatch is not null
                    then format('{} cannot be compared: the runs have {}.', asked.metric, mismatch)
                when better is null then subject || ' is missing or not finite on one side.'
            end
        ) as objection,
        asked.metric,
        measured.* exclude (metric),
        case when not is_held then nearest_job.evidence end as near_job
    from asked
    left join measured on true
    left join nearest_job on true
)

select
    metric,
    objection is null and (better != 'base' or is_within_bound is not false) as passed,
    case
        when objection is not null then objection
        when better = 'tie' then format('{} is the same: {:.4g}.', subject, new)
        else concat(
            subject,
            ' is ',
            case when isfinite(percentage) then format('{:.3g}% ', percentage) end,
            case when better = 'new' then 'better' else 'worse' end,
            format(': {:.4g} against {:.4g}', new, base),
            case
                when better = 'base' then format(
                    ', {} the bound of {:g}%',
                    case when is_within_bound then 'within' else 'past' end,
                    getvariable('bound')::double
                )
            end,
            '.'
        )
    end as reason,
    near_job
from objections
