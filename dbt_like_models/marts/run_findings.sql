/*
description: What went wrong, from which step, and the evidence. One row per run and finding.
materialized: table
per_run: true
unique_key: [run_id, finding]
columns:
  run_id: {description: The run., tests: [not_null, {relationships: runs.run_id}]}
  finding: {description: 'What was found, such as diverged or overfit.', tests: [not_null]}
  severity:
    description: failed, warning or info.
    tests: [not_null, {accepted_values: [failed, warning, info]}]
  priority: Order among the run's findings, from 1; causes come before symptoms.
  first_step: First step that shows it; 0 where it holds from the start.
  last_step: Last step that shows it.
  evidence: {description: A sentence with the numbers., tests: [not_null]}
*/
with kinds (position, finding, severity) as (
    values
    (1, 'zero_learning_rate', 'failed'),
    (2, 'diverged', 'failed'),
    (3, 'not_learning', 'failed'),
    (4, 'wrong_direction', 'warning'),
    (5, 'zero_loss', 'warning'),
    (6, 'worsening', 'warning'),
    (7, 'schedule_ended', 'warning'),
    (8, 'overfit', 'warning'),
    (9, 'non_finite_loss', 'warning'),
    (10, 'non_finite_eval', 'warning'),
    (11, 'loss_spike', 'warning'),
    (12, 'best_not_saved', 'warning'),
    (13, 'little_progress', 'warning'),
    (14, 'skipped_steps', 'info')
),

reported as (
    select * from staging.findings_numeric
    union all
    select * from staging.findings_rise
    union all
    select * from staging.findings_spike
    union all
    select * from staging.findings_progress
    union all
    select * from staging.findings_best
    union all
    select
        run_id,
        'overfit',
        turn_step,
        final_step,
        format(
            '{} rose from {:.4g} at step {} to {:.4g} while train loss fell from {:.4g} to {:.4g}.',
            log_key, best_eval_loss, turn_step, final_eval_loss,
            train_loss_at_turn, final_train_loss
        )
    from overfitting
    where is_overfit
),

earliest as (
    select
        *,
        bool_or(finding = 'zero_learning_rate') over (partition by run_id) as is_frozen,
        bool_or(finding = 'diverged') over (partition by run_id) as has_diverged
    from reported
    qualify row_number() over (partition by run_id, finding order by first_step, evidence) = 1
)

select
    run_id,
    runs.run_name,
    finding,
    kinds.severity,
    row_number() over (partition by run_id order by kinds.position) as priority,
    first_step,
    last_step,
    evidence
from earliest
inner join kinds using (finding)
inner join runs using (run_id)
where case
    -- Frozen or broken weights explain a flat curve, and frozen ones cannot spike or recover.
    when finding in ('not_learning', 'little_progress', 'worsening')
        then not is_frozen and not has_diverged
    when finding in ('loss_spike', 'zero_loss') then not is_frozen
    else true
end
