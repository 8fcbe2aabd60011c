"""The names of the files and folders in a warehouse's folder."""

MANIFEST = "manifest.json"
DATABASE = "warehouse.duckdb"
LOCK = ".lock"
#: The parts of the base tables, a folder for each.
PARQUET = "parquet"
#: The parts of the ledger, and a folder for each of the store's other tables.
LEDGER_PARTS = "ledger"
INTERNAL = "internal"
#: A copy of the manifest, and each table's parity file.
SPARE = "spare"
SPARE_MANIFEST = f"{SPARE}/{MANIFEST}"
#: Where a repair sets files aside.
DAMAGED = "damaged"
#: What `watch` has reported.
WATCH = "watch"
#: Where a commit prepares its parts and records its intent.
PENDING = ".pending"
INTENT = f"{PENDING}/intent.json"

PART_FOLDERS = (PARQUET, LEDGER_PARTS, INTERNAL, SPARE)
OWN_NAMES = frozenset(
    (MANIFEST, DATABASE, f"{DATABASE}.wal", LOCK, DAMAGED, WATCH, PENDING, *PART_FOLDERS)
)
