"""Finding the runs that a user means, for every command that takes one.

The functions read `runs` and `staging.namesakes`. A built database has both, and `stored_runs`
makes them for the commands that must work when the models cannot be built.
"""

import glob
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from warehouse.engine import connect
from warehouse.errors import WarehouseError, did_you_mean
from warehouse.query.reader import rows_as_dicts
from warehouse.settings import bundled, read_text
from warehouse.statements import rows_of, statement
from warehouse.store.manifest import Manifest
from warehouse.store.source import select_from
from warehouse.tables import RUNS, STATE_FILES

#: A reused folder gives the runs `bert` and `bert@2`, and `bert@last` means the later of them.
LAST = "@last"
_MAX_LISTED = 8
_MATCHING = "select run_id from runs where run_name glob $pattern order by run_name"
log = logging.getLogger(__name__)


@contextmanager
def stored_runs(root: Path, manifest: Manifest) -> Iterator[DuckDBPyConnection]:
    """A database in memory with just enough of the store to find runs by name."""
    [namesakes] = bundled("dbt_like_models").rglob("namesakes.sql")
    with connect() as engine:
        try:
            for table in (RUNS, STATE_FILES):
                engine.execute(f"create view {table.name} as {select_from(root, manifest, table)}")
            engine.execute("create schema staging")
            engine.execute(f"create view staging.namesakes as {read_text(namesakes)}")
            yield engine
        except duckdb.IOException as error:  # A commit has removed a part since it was checked.
            raise WarehouseError(str(error)) from None


def find_run(engine: DuckDBPyConnection, text: str) -> str:
    """The id of the one run that an id, a name, `NAME@last` or a part of a name means."""
    if text.endswith(LAST):
        for (run_id,) in rows_of(engine, "names/latest_run", run=text.removesuffix(LAST)):
            return str(run_id)
    found = rows_of(engine, "names/runs_by_part", run=text)
    if found and (text in found[0] or len(found) == 1):
        return str(found[0][0])
    if found:
        names = [name for _, name in found]
        listed = ", ".join(names[:_MAX_LISTED]) + (", ..." if len(names) > _MAX_LISTED else "")
        raise WarehouseError(f"'{text}' fits {len(found)} runs: {listed}. Give more of the name.")
    hint = did_you_mean(text, run_names(engine).values())
    raise WarehouseError(f"No run is called '{text}'.{hint} `warehouse query runs` lists them.")


def find_runs(engine: DuckDBPyConnection, text: str) -> list[str]:
    """The ids of the runs that a glob matches, in order of name; else the one run of `find_run`.

    A glob that matches no whole name may start after a slash, so `lr-*` finds `sweep/lr-1`. A run
    whose own name looks like a glob, such as `odd [1]`, is found by that name alone.
    """
    if glob.has_magic(text) and text not in run_names(engine).values():
        matching = statement("names/latest_matching_runs") if text.endswith(LAST) else _MATCHING
        for start in ("", "*/"):
            pattern = start + text.removesuffix(LAST)
            if found := engine.sql(matching, params={"pattern": pattern}).fetchall():
                return [run_id for (run_id,) in found]
    return [find_run(engine, text)]


def choose_runs(engine: DuckDBPyConnection, texts: Sequence[str]) -> dict[str, str]:
    """The name of each run id that a command's arguments mean, in the order given."""
    run_ids = [run_id for text in texts for run_id in find_runs(engine, text)]
    warn_of_later_runs(engine, run_ids, texts)
    names = run_names(engine)
    return {run_id: names[run_id] for run_id in run_ids}


def find_exactly(engine: DuckDBPyConnection, texts: Iterable[str]) -> list[dict[str, Any]]:
    """The `run_id`, `run_name` and `run_dir` of the runs with exactly these ids or names."""
    runs = rows_as_dicts(engine, "select run_id, run_name, run_dir from runs")
    by_name = {run["run_name"]: run for run in runs}
    known = by_name | {run["run_id"]: run for run in runs}
    found = {}
    for text in texts:
        if text not in known:
            hint = did_you_mean(text, by_name)
            raise WarehouseError(f"No run has exactly the id or name '{text}'.{hint}")
        found[known[text]["run_id"]] = known[text]
    return list(found.values())


def run_names(engine: DuckDBPyConnection) -> dict[str, str]:
    """The name of every run id."""
    return dict(engine.sql("select run_id, run_name from runs").fetchall())


def warn_of_later_runs(
    engine: DuckDBPyConnection, run_ids: Iterable[str], texts: Collection[str]
) -> None:
    """Warn if a chosen run's folder was reused, since the user most likely means its latest run.

    There is no warning for a run whose id is among the `texts` that the user typed, nor where the
    latest run is chosen too.
    """
    chosen = set(run_ids)
    replaced = [
        (name, latest_name)
        for run_id, name, latest_id, latest_name in rows_of(engine, "names/replaced_runs")
        if run_id in chosen and run_id not in texts and latest_id not in chosen
    ]
    if replaced:
        others = f" Later runs go by {len(replaced) - 1:,} more." if len(replaced) > 1 else ""
        log.warning(
            "A later run goes by the name '%s' too: %s.%s NAME%s means the latest run of a name.",
            *(*replaced[0], others, LAST),
        )
