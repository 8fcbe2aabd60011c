"""What a batch tells the coordinator of each folder, which is all that the catalog needs."""

from typing import TYPE_CHECKING, Any, NamedTuple

from warehouse.store.catalog import Outline

if TYPE_CHECKING:
    from warehouse.ingest.evidence import Telling
    from warehouse.parse.settings import Setting


class RunNews(NamedTuple):
    run_id: str
    is_forgotten: bool
    #: The path of its furthest state, which a new run is named by.
    leading_file: str
    outline: Outline
    #: Its row of `runs`, if that is new or has changed.
    row: dict[str, Any] | None
    #: The losses of a forgotten run whose state was read. They are not stored.
    telling: "Telling | None"


class Rewritten(NamedTuple):
    """A settings file that has changed since a run took its settings, perhaps for another run."""

    run_id: str
    source: str
    path: str
    settings: "list[Setting]"


class FolderNews(NamedTuple):
    run_dir: str
    depth: int
    signature: str
    tally: str
    catalog_fields: dict[str, Any]
    runs: list[RunNews]
    #: For each stored run that proved to be an earlier snapshot of another, the other's id.
    heirs: dict[str, str]
    #: Rows of its runs have changed, so the next build must redo them.
    is_revised: bool
    #: Nothing is left to remember of the folder.
    is_empty: bool
    rewritten: list[Rewritten]
