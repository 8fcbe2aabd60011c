"""Ask SQL questions of archives of Hugging Face `trainer_state.json` files.

The names here are the public API. Every module below is private, and may change.
"""

from warehouse.api import Warehouse
from warehouse.errors import ModelError, WarehouseError
from warehouse.ingest.result import IngestError, IngestResult
from warehouse.version import __version__

__all__ = [
    "IngestError",
    "IngestResult",
    "ModelError",
    "Warehouse",
    "WarehouseError",
    "__version__",
]
