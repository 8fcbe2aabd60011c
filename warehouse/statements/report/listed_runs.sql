-- Up to $most rows for the report's table. Runs that need attention come first, then the newest.
with main_findings as (
    select run_id, finding as main_finding, first_step, last_step, evidence from run_findings
),

project_ranks as (
    select run_id, project_rank, best_value as project_value from run_ranks
    where is_project_metric
)

select
    run_id, run_name, project, note, status, verdict, global_step, base_model,
    main_finding, first_step, last_step, evidence,
    primary_metric, higher_is_better, best_value, best_step, final_value, final_step, gap_pct,
    is_censored, convergence_state, converged_step, gap_band, converged_band, attention,
    is_counted, is_excluded, project_rank, project_value, duplicate_of,
    (
        select runs.run_name from runs
        where runs.run_id = chosen.duplicate_of
    ) as original_name,
    if(verdict = 'failed', coalesce(first_step, 0), null) as failed_step,
    (
        select list(finding order by priority) from run_findings
        where run_findings.run_id = chosen.run_id
    ) as findings,
    (
        select list((name, value_text) order by name) from labels
        where labels.run_id = chosen.run_id and name not in ('project', 'note')
    ) as labels
from chosen
left join main_findings using (run_id, main_finding)
left join project_ranks using (run_id)
order by
    not is_counted, attention nulls last,
    coalesce(attention is not null and not isfinite(final_value), false) desc,
    if(attention is null, null, gap_pct) desc nulls last,
    last_modified_at desc nulls last, run_name
limit $most
