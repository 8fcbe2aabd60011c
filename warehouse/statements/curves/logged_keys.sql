-- What each of these runs logged, the most telling key first.
with series as (
    select distinct run_id, log_key from run_series
    where run_id in $run_ids
)

select
    run_id, list(
        log_key order by
            convergence.is_primary is not true,
            log_key != 'loss',
            log_key != 'eval_loss',
            convergence.state is null,
            log_key not in ('learning_rate', 'grad_norm'),
            regexp_matches(log_key, 'runtime|per_second|_time$'),
            log_key
    ) as log_keys
from series
left join convergence using (run_id, log_key)
group by run_id
