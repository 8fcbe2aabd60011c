"""The Python API. Each command of the CLI is one method here.

The engines take most of a second to import, so each method imports only what it needs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from warehouse import answers, lone_commands
from warehouse.access import Access
from warehouse.errors import UsageError, WarehouseError
from warehouse.ingest.result import IngestError, IngestResult
from warehouse.store.manifest import (
    Manifest,
    require_manifest,
)

if TYPE_CHECKING:
    import polars as pl

    from warehouse.build.build import Built
    from warehouse.build.data_tests import TestResult
    from warehouse.ingest.options import Options
    from warehouse.ingest.pipeline import Ingested
    from warehouse.labels.edit import LabelResult
    from warehouse.labels.results import Results
    from warehouse.publish.publish import Publication
    from warehouse.query.gates import Comparison
    from warehouse.repair.verify import Verification
    from warehouse.views.plot import Plot
    from warehouse.views.report import Report
    from warehouse.views.story import Story
    from warehouse.watch.watcher import Intake, Pass

DEFAULT_DIR = "runs.warehouse"
DEFAULT_SCHEMA = "warehouse"


class Warehouse:
    """A warehouse folder: `path`, else `WAREHOUSE_DIR`, else `./runs.warehouse`.

    `path` may also be a copy of a warehouse's `warehouse.duckdb`, which is only read.
    Nothing is held open between calls. Every failure that a user can mend is a `WarehouseError`.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("WAREHOUSE_DIR") or DEFAULT_DIR
        self.path = Path(chosen).expanduser().absolute()

    def __repr__(self) -> str:
        return f"Warehouse({str(self.path)!r})"

    def ingest(
        self,
        *sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        build: bool = True,
        strict: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        restore: bool = False,
        archives: bool = False,
        progress: Callable[[int, int], None] | None = None,
        only: str | None = None,
    ) -> IngestResult:
        """Load what is new in files, folders, archives, globs and URLs, and build the models.

        Raises `IngestError`, after storing all that it could, if a source is missing, no source
        holds a usable state or log, the build fails, or a file is rejected under `strict`.
        `progress` is called with the number of files handled and the number found so far.
        With `only="state"`, no other log is read. With `archives`, the tar and zip files inside
        folders are read too.
        """
        from warehouse.ingest.options import Options

        names = _source_names(sources)
        if not names or (jobs is not None and jobs < 1):
            raise UsageError("Give at least one source, and at least one job.")
        if only not in (None, "state"):
            raise UsageError(f"only must be 'state', not {only!r}.")
        options = Options(jobs, scheduler, restore, progress, only is None, archives)
        found, build_problem = self._ingest(names, options, build)
        problems = found.problems
        if not (found.result.usable_files or problems):
            other = "" if only else " No other log was read either."
            problems.append(f"No source holds a usable trainer_state.json.{other}")
        if strict and found.result.rejects:
            problems.append("Files were rejected, which --strict counts as a failure.")
        if problems or build_problem:
            raise IngestError("\n".join([*problems, *filter(None, [build_problem])]), found.result)
        return found.result

    def watch(
        self,
        *sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        every: float = 60,
        once: bool = False,
        archives: bool = False,
        on_event: Callable[[dict[str, Any]], object] | None = None,
        on_pass: Callable[[Pass], object] | None = None,
        command: str | None = None,
        publish: str | None = None,
        schema: str = DEFAULT_SCHEMA,
    ) -> Pass:
        """Ingest the sources every so many seconds until interrupted, and report what is news.

        Each event goes to `on_event`, and as JSON to the standard input of the shell `command`.
        With `once` it makes one pass, and gives that. `publish` is a URL to keep current.
        With `archives`, the tar and zip files inside folders are read too.
        """
        from warehouse.publish.server import check_url
        from warehouse.watch.watcher import Watcher

        self._access.require_folder()
        if publish is not None:
            check_url(publish)
        publishing = None if publish is None else partial(self.publish, publish, schema=schema)
        names = _source_names(sources)
        ingest = partial(self._ingest_watched, archives=archives)
        watcher = Watcher(
            self.path, names, ingest, self._access.reading, on_event, command, publishing, archives
        )
        return watcher.run(every, once=once, on_pass=on_pass)

    def publish(self, url: str, *, schema: str = DEFAULT_SCHEMA) -> Publication:
        """Copy the base tables and marts to a schema in PostgreSQL; later, only what changed."""
        from warehouse.publish.publish import publish
        from warehouse.publish.server import check_url

        check_url(url)
        self._access.require_folder("Publishing it could put old rows in the place of newer ones.")
        with self._access.explaining():
            manifest = require_manifest(self._access.folder_to_read())
        # A view of the user's own may read a file.
        reading = partial(self._access.reading, allow_files=True)
        return publish(url, schema, manifest.warehouse_id, reading)

    def sql(
        self,
        sql: str,
        params: Mapping[str, Any] | None = None,
        *,
        allow_files: bool = False,
        frames: Mapping[str, Any] | None = None,
    ) -> pl.DataFrame:
        """Run read-only SQL, with `$name` bound to `params[name]`.

        Each polars, pandas or Arrow frame in `frames` is a table of that name, to join with.
        """
        with answers.of_sql(
            self._access, sql, params or {}, allow_files=allow_files, frames=frames
        ) as answer:
            return answers.hinted_frame(answer)

    def query(
        self,
        name: str,
        params: Mapping[str, Any] | None = None,
        *,
        where: str | None = None,
        sort: str | Sequence[str] = (),
        columns: str | Sequence[str] = (),
        limit: int | None = None,
    ) -> pl.DataFrame:
        """Run a canned query.

        `where` is a SQL condition on its columns. A `-` before a name in `sort` reverses it.
        """
        from warehouse.query.shaping import Shape

        shape = Shape(where, _listed(sort), _listed(columns), limit)
        query = answers.find_query(self._access, name)
        with answers.of_query(self._access, query, params or {}, shape) as answer:
            return answers.hinted_frame(answer)

    def compare(
        self, new: str, base: str, *, metric: str | None = None, fail_if_worse: float | None = None
    ) -> Comparison:
        """Compare a run with another. A glob on either side gives the mean of its runs.

        It has not `passed` if `metric` is worse by more than `fail_if_worse` percent, or if a new
        run failed or crashed. A build that cannot be brought up to date is an error.
        """
        from warehouse.query.gates import compare

        with self._access.reading(needs_current_build=True) as engine:
            return compare(engine, new, base, metric, fail_if_worse)

    def check(self, pattern: str = "*", *, fail_on: str = "failed") -> pl.DataFrame:
        """The runs that failed or crashed, and with `fail_on="warning"` those with a warning too.

        A pattern that matches no run is an error, and so is a build that cannot be brought up to
        date. So an empty result means that all is well.
        """
        from warehouse.query.gates import check

        with self._access.reading(needs_current_build=True) as engine:
            return answers.as_frame(check(engine, pattern, fail_on))

    @overload
    def describe(
        self, table: str | None = None, *, all: bool = False, schema: Literal[False] = False
    ) -> pl.DataFrame: ...

    @overload
    def describe(
        self, table: str | None = None, *, all: bool = False, schema: Literal[True]
    ) -> str: ...

    def describe(
        self, table: str | None = None, *, all: bool = False, schema: bool = False
    ) -> pl.DataFrame | str:
        """The public tables with their row counts and topics, or one table's columns.

        `all` adds the `staging` tables. With `schema` the result is one short text instead, with
        each table's key, columns and traps.
        """
        from warehouse.query import describe
        from warehouse.query.schema_text import schema_text

        with self._access.reading(any_release=True) as engine:
            if table:
                found = describe.find_table(engine, table)
                return (
                    schema_text([found])
                    if schema
                    else answers.as_frame(describe.columns(engine, found))
                )
            if schema:
                return schema_text(describe.catalog(engine, with_staging=all))
            return answers.as_frame(describe.tables(engine, with_staging=all))

    def show(self, run: str) -> Story:
        """One run's story. `run` is an id, a name, or an unambiguous part of a name."""
        from warehouse.views.story import find_story

        with self._access.reading() as engine:
            return find_story(engine, run)

    def plot(
        self,
        *runs: str | Sequence[str],
        metric: str | Sequence[str] = (),
        x: str = "step",
        smooth: int = 1,
        log: bool = False,
        by: str | Sequence[str] = (),
        mean: bool = False,
    ) -> Plot:
        """Curves of runs by `step`, `epoch` or `time`; by default the primary metric and the loss.

        Runs and metrics may be globs. `smooth` is the width of a moving average, in points.
        Runs that share the settings or labels in `by` are a group, and have one colour. `mean`
        draws each group as its mean, with a band of one standard deviation.
        """
        from warehouse.views.plot import make_plot

        with self._access.reading() as engine:
            return make_plot(
                engine,
                _flat(runs),
                _listed(metric),
                x=x,
                smooth=smooth,
                log=log,
                by=_listed(by),
                mean=mean,
            )

    def report(
        self, output: str | os.PathLike[str] = "report.html", *, pattern: str = "*"
    ) -> Report:
        """Write one self-contained HTML page of the runs that `pattern` names."""
        from warehouse.views.report import write_report

        with self._access.reading() as engine:
            return write_report(engine, Path(output).expanduser(), pattern)

    def connect(self, tool: str | None = None) -> dict[str, dict[str, str]]:
        """The settings that connect each kind of BI tool, or one kind, to the database."""
        from warehouse.views.clients import connection_settings

        with self._access.explaining():
            if self._access.is_lone_database():
                return lone_commands.connect(self.path, tool)
            is_temporary = self._access.folder_to_read() != self.path
        if is_temporary:
            raise WarehouseError(
                f"{self.path} has no database for a tool to open until it is migrated. Have its "
                "owner run `warehouse build`, or copy the folder and give the copy with -w."
            )
        return connection_settings(self._access.database(), tool)

    def shell(self) -> int:
        """Run DuckDB's own shell on the database, read-only, and give its exit status."""
        from warehouse.views.clients import run_shell

        with self._access.explaining():
            return run_shell(self._access.database())

    def build(
        self,
        select: str | Sequence[str] = (),
        *,
        variables: Mapping[str, str | int | float | bool] | None = None,
        full_refresh: bool = False,
    ) -> list[str]:
        """Build what is out of date, or what is selected, and name the models that were built.

        `variables` hold until the next build. Where there is no warehouse, this makes an empty one.
        """
        with self._access.writing() as manifest:
            if manifest is None:
                from warehouse.store.transaction import Transaction

                manifest = Transaction.begin(self.path, None).publish()
            return self._build(manifest, _listed(select), variables, full_refresh).models

    def test(self, select: str | Sequence[str] = ()) -> list[TestResult]:
        """Build any model that was edited, then run the data tests."""
        from warehouse.build.data_tests import run_tests
        from warehouse.database import build_info

        if self._access.is_lone_database():
            with self._access.explaining():
                return lone_commands.test(self.path, _listed(select))
        with self._access.reading() as engine:
            overrides = build_info(engine, "overrides")["overrides"]
        self.build(variables=overrides)
        with self._access.reading(allow_files=True) as engine:
            return run_tests(engine, _listed(select))

    def label(
        self,
        *runs: str | Sequence[str],
        set: Mapping[str, str | int | float | bool] | None = None,
        unset: str | Sequence[str] = (),
        from_file: str | os.PathLike[str] | None = None,
    ) -> LabelResult:
        """Set or remove labels of runs, or take them from a CSV file. With no change, list them.

        A run is an id, a name, an unambiguous part of a name, or a glob. A file has a `run_name`
        or `run_id` column, and a column for each label.
        """
        from warehouse.labels import edit as labelling
        from warehouse.labels.csv_file import read_label_file
        from warehouse.query.run_lookup import stored_runs

        chosen = _flat(runs)
        if from_file is not None and (chosen or set or unset):
            raise UsageError("A file of labels names its own runs and values. Give it alone.")
        if (set or unset) and not chosen:
            raise UsageError("Name the runs to label, or give '*' for all of them.")
        if from_file is None and not (set or unset):
            return self._list_labels(chosen)
        self._access.require_folder()
        if from_file is None:
            make_edit = partial(
                labelling.edit_of_runs, runs=chosen, values=set or {}, unset=_listed(unset)
            )
        else:
            path = Path(from_file).expanduser()
            # Reading an export may build the database, which cannot be done under the lock.
            with self._access.explaining():
                rows = read_label_file(path, self._access.reading)
            make_edit = partial(labelling.edit_of_file, path=path, rows=rows)
        with self._access.changing() as manifest:
            with stored_runs(self.path, manifest) as engine:
                edit = make_edit(engine)
            manifest, result = labelling.apply_edit(self.path, manifest, edit)
            self._build_after("The labels are stored", manifest)
        return result

    def results(
        self,
        *runs: str | Sequence[str],
        from_file: str | os.PathLike[str] | None = None,
        unattached: bool = False,
        key: str | None = None,
        step: int | None = None,
        attach: str | None = None,
        remove: bool = False,
    ) -> Results:
        """List benchmark scores, or import them from a CSV file of run, step and scores.

        `runs`, `unattached`, `key` and `step` choose the scores. With `remove` the chosen ones that
        were imported are removed; `from_file` then chooses those from that file. `attach` is a
        model as results name it, and gives its folder to the one run; `remove` undoes that.
        """
        from warehouse.labels.results import Choice, change_asked_for, listed

        path = None if from_file is None else Path(from_file).expanduser()
        choice = Choice(_flat(runs), unattached, key, step, path)
        with self._access.explaining():
            change = change_asked_for(choice, attach, remove=remove)
        if change is None:
            self._access.require_folder("`warehouse sql 'from results'` lists its scores.")
            return self._access.from_store(partial(listed, choice=choice))
        with (
            self._access.changing()
            if change.needs_a_warehouse
            else self._access.writing() as before
        ):
            manifest, result = change.apply(self.path, before)
            self._build_after("The scores are stored", manifest)
        return result

    def relocate(self, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> list[str]:
        """Say that all that was under the path or URL `old` is now under `new`.

        The runs keep their ids, names and labels. Gives their names.
        """
        from warehouse.ingest.relocate import relocate

        with self._access.changing() as manifest:
            manifest, names = relocate(self.path, manifest, os.fspath(old), os.fspath(new))
            self._build_after("The runs are relocated", manifest)
        return names

    def forget(self, *runs: str | Sequence[str]) -> list[str]:
        """Remove runs, given by exact id or name, and keep them out of later ingests.

        Gives their names. `ingest(restore=True)` brings back those whose files still exist.
        """
        from warehouse.ingest.forget import forget

        with self._access.changing() as manifest:
            found = self._find_exactly(_flat(runs))
            manifest = forget(self.path, manifest, {run["run_id"] for run in found})
            # An updated file would keep the removed rows in its free blocks.
            self._build_after("The runs are forgotten", manifest, full_refresh=True)
        return [run["run_name"] for run in found]

    def verify(self, *, repair: bool = False) -> Verification:
        """Check every stored file against its checksum, and read all of the database.

        A database that alone is damaged is built again. `repair` mends all that it can, and the
        `problems` are then what could not be brought back.
        """
        from warehouse.repair.commands import check, mend

        if repair:
            self._access.require_folder()
        with self._access.explaining():
            if self._access.is_lone_database():
                return lone_commands.verify(self.path)
            return (mend if repair else check)(self.path, self._rebuild)

    @property
    def _access(self) -> Access:
        return Access(self.path)

    def _ingest(
        self, sources: Sequence[str], options: Options, build: bool
    ) -> tuple[Ingested, str | None]:
        """What the ingest found, and why the models could not be built, if they could not."""
        from warehouse.ingest.pipeline import ingest

        with self._access.writing() as before:
            found = ingest(self.path, before, sources, options)
            try:
                if build and found.manifest:
                    found.result.highlights = self._build(found.manifest).highlights
            except (WarehouseError, OSError) as error:
                return found, f"The runs are stored, but the models were not built. {error}"
        return found, None

    def _ingest_watched(self, sources: Sequence[str], *, archives: bool) -> Intake:
        from warehouse.ingest.options import Options
        from warehouse.watch.watcher import Intake

        options = Options(archives=archives)
        found, build_problem = self._ingest(sources, options, build=True)
        if found.manifest is None and found.result.warnings:
            # An ingest makes no warehouse for a log without entries, but its job's death is news.
            self.build()
            found, build_problem = self._ingest(sources, options, build=True)
        problems = [*found.problems, *filter(None, [build_problem])]
        return Intake(found.run_dirs, problems, is_current=not build_problem)

    def _rebuild(self, manifest: Manifest) -> None:
        self._build(manifest, full_refresh=True)

    def _list_labels(self, runs: Sequence[str]) -> LabelResult:
        from warehouse.labels.edit import listed

        if self._access.is_lone_database():
            with self._access.explaining():
                return lone_commands.list_labels(self.path, runs)
        return self._access.from_store(lambda root, manifest: listed(root, manifest, runs))

    def _find_exactly(self, runs: Sequence[str]) -> list[dict[str, Any]]:
        """The runs that `forget` would remove, for the CLI to ask about first."""
        from warehouse.query.run_lookup import find_exactly, stored_runs

        def find(root: Path, manifest: Manifest) -> list[dict[str, Any]]:
            with stored_runs(root, manifest) as engine:
                return find_exactly(engine, runs)

        self._access.require_folder()
        return self._access.from_store(find)

    def _build(
        self,
        manifest: Manifest,
        select: Sequence[str] = (),
        variables: Mapping[str, Any] | None = None,
        full_refresh: bool = False,
    ) -> Built:
        from warehouse.build.build import Request, build

        return build(self.path, manifest, Request(select, variables, full_refresh))

    def _build_after(self, done: str, manifest: Manifest, *, full_refresh: bool = False) -> None:
        """Build after a commit. If that fails, the error says what was done all the same."""
        try:
            self._build(manifest, full_refresh=full_refresh)
        except (WarehouseError, OSError) as error:
            raise WarehouseError(f"{done}, but the models were not built. {error}") from None


def _source_names(
    sources: Sequence[str | os.PathLike[str] | Sequence[str | os.PathLike[str]]],
) -> list[str]:
    return [
        os.fspath(source)
        for given in sources
        for source in ([given] if isinstance(given, str | os.PathLike) else given)
    ]


def _listed(select: str | Sequence[str]) -> Sequence[str]:
    return [select] if isinstance(select, str) else select


def _flat(given: Sequence[str | Sequence[str]]) -> list[str]:
    return [item for items in given for item in _listed(items)]
