"""Public runs beside their labels, which a model gave them from their curves.

An archive's labels.tsv names each run's last state file. It calls the run dead, doubtful or sound,
and gives the convergence of one series, with a bar between states of which either is right.
"""

from warehouse import Warehouse

_JUDGED = """
    select
        last_state_file,
        label,
        verdict,
        main_finding,
        given.convergence as labelled_state,
        state,
        -- Every series of a failed run is in the state `failed`, so only the others can disagree.
        case
            when label != 'dead' and labelled_state is not null
                then coalesce(list_contains(string_split(labelled_state, '|'), state), false)
        end as state_agrees
    from read_csv($labels, union_by_name = true) as given
    left join state_files on ends_with(path, '/' || last_state_file)
    left join run_health using (run_id)
    left join convergence as found using (run_id, log_key)
    order by all
"""
#: The verdicts that fit each label.
_FITTING = {"dead": {"failed"}, "doubtful": {"warning"}, "sound": {"ok", "unknown"}}


def judge(archives, warehouse_dir):
    warehouse = Warehouse(warehouse_dir)
    warehouse.ingest(archives)
    labels = [str(archive / "labels.tsv") for archive in archives]
    return warehouse.sql(_JUDGED, params={"labels": labels}, allow_files=True).to_dicts()


def disagrees(run):
    fits = run["label"] not in _FITTING or run["verdict"] in _FITTING[run["label"]]
    return not fits or run["state_agrees"] is False
