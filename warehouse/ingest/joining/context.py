"""What a joining is told of the command that runs it, and what it tells back."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from warehouse.store import catalog
from warehouse.store.catalog import StoredRun

if TYPE_CHECKING:
    from warehouse.ingest.evidence import Telling


@dataclass(frozen=True)
class Context:
    #: For each run that has just become one with another, the other's id.
    heirs: Mapping[str, str] = field(default_factory=dict)
    #: The losses of the forgotten runs whose states were just read.
    forgotten: Mapping[str, Telling] = field(default_factory=dict)
    #: The folders whose logs bring their forgotten runs back.
    restore_in: Collection[str] = ()
    now: str = field(default_factory=catalog.now)


@dataclass
class Joined:
    #: Each run that it looked at as it was before; None for a new one.
    earlier: dict[str, StoredRun | None] = field(default_factory=dict)
    #: For each run that took the identity of an older one, what it was under its own.
    renamed: dict[str, StoredRun] = field(default_factory=dict)
    #: The runs to which logs added rows.
    grown: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
