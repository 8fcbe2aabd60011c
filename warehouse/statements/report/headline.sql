-- The figures on top of the report.
select
    (select count(*) from chosen) as runs,
    (select count(*) from runs) as stored_runs,
    (select count(*) from chosen where is_excluded) as excluded_runs,
    count(*) as distinct_runs,
    count(*) filter (status = 'completed') as completed,
    count(*) filter (verdict = 'failed') as failed,
    count(*) filter (verdict = 'warning') as warned,
    count(attention) as need_attention,
    count(*) filter (convergence_state = 'regressed') as regressed,
    count(*) filter (convergence_state = 'improving') as improving,
    median(wasted_share) as median_wasted_share,
    (
        select sum(bytes) from checkpoints semi join chosen using (run_id)
        where advice = 'reclaimable'
    )::double as reclaimable_bytes
from chosen
where is_counted
