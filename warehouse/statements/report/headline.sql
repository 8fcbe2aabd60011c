-- The figures on top of the report.
select
    count(*) as runs,
    (select count(*) from runs) as stored_runs,
    count(*) filter (is_excluded) as excluded_runs,
    count(*) filter (is_counted) as distinct_runs,
    count(*) filter (is_counted and status = 'completed') as completed,
    count(*) filter (is_counted and verdict = 'failed') as failed,
    count(*) filter (is_counted and verdict = 'warning') as warned,
    count(attention) filter (is_counted) as need_attention,
    count(*) filter (is_counted and convergence_state = 'regressed') as regressed,
    count(*) filter (is_counted and convergence_state = 'improving') as improving,
    median(wasted_share) filter (is_counted) as median_wasted_share,
    (
        select sum(bytes) from checkpoints
        where advice = 'reclaimable' and run_id in (select owners.run_id from chosen as owners)
    )::double as reclaimable_bytes
from chosen
