"""The script that a user would write with DuckDB's read_json: ARCHIVE OUT."""

import sys
from pathlib import Path

import duckdb

archive, out = map(Path, sys.argv[1:])
out.mkdir(parents=True)
duckdb.sql(f"""
    set preserve_insertion_order = false;
    create table states as
    from read_json('{archive}/**/trainer_state.json', filename = true, format = 'unstructured',
        columns = {{
            global_step: 'bigint', max_steps: 'bigint', epoch: 'double', best_metric: 'double',
            best_model_checkpoint: 'varchar', total_flos: 'double', train_batch_size: 'bigint',
            log_history: 'map(varchar, double)[]'
        }});
    create view entries as
    select filename as run, generate_subscripts(log_history, 1) - 1 as log_index,
        unnest(log_history) as entry
    from states;

    copy (select * exclude (log_history) from states) to '{out}/runs.parquet';
    copy (
        select run, log_index, entry['step']::bigint as step, entry['epoch'] as epoch,
            entry['loss'] as loss, entry['learning_rate'] as learning_rate,
            entry['grad_norm'] as grad_norm
        from entries where map_contains(entry, 'loss')
    ) to '{out}/train_logs.parquet';
    copy (
        from (
            select run, log_index, entry['step']::bigint as step, entry['epoch'] as epoch,
                unnest(map_keys(entry)) as log_key, unnest(map_values(entry)) as value
            from entries where not map_contains(entry, 'loss')
        ) where starts_with(log_key, 'eval_')
    ) to '{out}/evals.parquet';
""")
