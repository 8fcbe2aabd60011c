-- The series of these runs: the primary one, the losses, and then the best-known scores.
select convergence.*, gaps.gap, gaps.gap_pct
from convergence
left join best_vs_final_gap as gaps using (run_id, log_key)
left join staging.metric_names as names using (run_id, log_key)
where run_id in $run_ids
order by
    not convergence.is_primary, log_key != 'eval_loss', log_key != 'loss', convergence.source,
    names.headline_rank nulls last, log_key
