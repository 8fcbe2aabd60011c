"""Putting a login back in the place of its pseudonym, where the warehouse holds that login anyway.

The ledger has a log's paths with pseudonyms. A source's own path, a state, a settings file and a
spreadsheet are stored as they are. If one of those has a folder called `alice`, then a tracker's
`/home/alice/out` must be spelled alike to be compared with it, and hiding it would gain nothing.
"""

import re
from collections.abc import Iterable
from functools import cached_property

import polars as pl

from warehouse.runs.log_file import LogFile
from warehouse.secrets.logins import PSEUDONYM, pseudonym_of, pseudonyms_in, with_logins
from warehouse.sources import paths
from warehouse.store.schema import OTHER_FOLDERS, SHEET_SCORES
from warehouse.store.transaction import Transaction
from warehouse.tables import FROM_STATE, PARAMS, RUNS, SAVED_MODELS

#: The settings of a log have a source such as `wandb/args`. Those of a file go by its name.
_IS_A_LOGGED_SETTING = pl.col("source").str.contains("/", literal=True)


class KnownLogins:
    """Nothing is read until a pseudonym is met."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def restored(self, text: str) -> str:
        if not pseudonyms_in(text):
            return text
        text = with_logins(text, self._in_sources)
        return with_logins(text, self._in_files) if pseudonyms_in(text) else text

    def restored_log(self, log: LogFile) -> LogFile:
        """To make launches of. It must not go back into the ledger."""
        return log.with_texts(self.restored) if log.has_pseudonyms else log

    def restored_rows(self, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        for column in columns:
            texts = rows[column].filter(rows[column].str.contains(PSEUDONYM)).unique()
            if changes := {text: self.restored(text) for text in texts}:
                rows = rows.with_columns(pl.col(column).replace(changes))
        return rows

    def outdated_runs(self) -> set[str]:
        """The ids of the runs whose settings have the pseudonym of a login that is known by now."""
        hidden = self._settings.filter(pl.col("value_text").str.contains(PSEUDONYM))
        known = [text for text in hidden["value_text"].unique() if self.restored(text) != text]
        return set(hidden.filter(_IS_A_LOGGED_SETTING, pl.col("value_text").is_in(known))["run_id"])

    @cached_property
    def _in_sources(self) -> dict[str, str]:
        left = self._transaction.read(OTHER_FOLDERS).filter(~pl.col("is_stated"))["other_dir"]
        folders = (*self._transaction.catalog.folders, *left)
        return _by_pseudonym(name for path in folders for name in paths.readable_parts(path))

    @cached_property
    def _in_files(self) -> dict[str, str]:
        read = self._transaction.read
        models = read(SAVED_MODELS)
        texts = pl.concat(
            [
                self._settings.filter(~_IS_A_LOGGED_SETTING)["value_text"],
                read(RUNS).filter(source=FROM_STATE)["best_model_checkpoint"],
                read(SHEET_SCORES)["model"],
                *(models[column] for column in ("base_model", "base_dir", "links_to")),
            ]
        )
        distinct = texts.drop_nulls().unique()
        return _by_pseudonym(name for text in distinct for name in re.split(r"[/\\,]", text))

    @cached_property
    def _settings(self) -> pl.DataFrame:
        return self._transaction.read(PARAMS).filter(pl.col("value_number").is_null())


def _by_pseudonym(names: Iterable[str]) -> dict[str, str]:
    return {pseudonym_of(name): name for name in set(names)}
