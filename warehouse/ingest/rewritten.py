"""A settings file that was rewritten may add to a run's stored settings, but not change them.

The Trainer adds its evals to all_results.json after training. A file that has lost or changed a
setting is instead damaged, or the work of a new training in the same folder.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from warehouse.ingest.batch import Outcome
from warehouse.secrets import masked_setting
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import PARAMS

_ParamsRow = tuple[Any, ...]


def take_rewritten(transaction: Transaction, outcome: Outcome) -> None:
    """Store what the rewritten files add, and warn of those that would change something."""
    run_ids = {file.run_id for news in outcome.folders for file in news.rewritten}
    if not run_ids:
        return
    runs = transaction.catalog.runs_with(run_ids)
    stored = _by_source(transaction.read(PARAMS, [run.run_id for run in runs]).rows())
    rows = Rows()
    for index, news in enumerate(outcome.folders):
        for run_id, source, path, settings in news.rewritten:
            old = stored[run_id, source]
            new = [(run_id, source, *masked_setting(*each)) for each in settings]
            if not _keeps_all(old, new):
                outcome.result.warnings.append(
                    f"{path}: it has changed since its run was stored, but that run has not "
                    "trained on. The run keeps the settings that it had."
                )
            elif len(new) > len(old):
                rows.retired[PARAMS.name].add((run_id, source))
                rows.added[PARAMS.name] += new
                outcome.folders[index] = news._replace(is_revised=True)
    transaction.apply(rows)


def with_stored(new: Iterable[_ParamsRow], stored: Iterable[_ParamsRow]) -> list[_ParamsRow]:
    """The new rows of `params`, but the stored ones of each source that would lose a setting."""
    sources = _by_source(new)
    for key, old in _by_source(stored).items():
        if not _keeps_all(old, sources[key]):
            sources[key] = old
    return [row for key in sorted(sources) for row in sources[key]]


def _by_source(rows: Iterable[_ParamsRow]) -> dict[tuple[str, str], list[_ParamsRow]]:
    found: dict[tuple[str, str], list[_ParamsRow]] = defaultdict(list)
    for row in rows:
        found[row[0], row[1]].append(row)
    return found


def _keeps_all(old: Sequence[_ParamsRow], new: Sequence[_ParamsRow]) -> bool:
    # The last column is left out. It repeats the value as a number, and NaN never equals itself.
    return {row[:-1] for row in old} <= {row[:-1] for row in new}
