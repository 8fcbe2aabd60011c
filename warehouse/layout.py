"""The names of the files and folders in a warehouse's folder."""

MANIFEST = "manifest.json"
DATABASE = "warehouse.duckdb"
#: On Windows, where a new database waits while a client holds the old one open.
NEXT_DATABASE = "warehouse.next.duckdb"
#: The log that a client leaves if it writes to the database, and where a build sets that aside.
WAL, OLD_WAL = f"{DATABASE}.wal", f"{DATABASE}.wal.old"
#: The database of the build before last, which the next one brings up to date.
PREVIOUS_DATABASE = ".previous.duckdb"
LOCK = ".lock"
#: The lock where the filesystem has none, and the sign that a writer holds the system's lock.
SOFT_LOCK, LOCK_HELD = f"{LOCK}.soft", f"{LOCK}.held"
#: The parts of the base tables, a folder for each.
PARQUET = "parquet"
#: The parts of the ledger, and a folder for each of the store's other tables.
LEDGER_PARTS = "ledger"
INTERNAL = "internal"
#: What scans need not look into again. Without it they only take longer.
PASSED_OVER = f"{INTERNAL}/passed-over.bin"
#: A copy of the manifest, and each table's parity file.
SPARE = "spare"
SPARE_MANIFEST = f"{SPARE}/{MANIFEST}"
#: Where a repair sets files aside.
DAMAGED = "damaged"
#: In the folder of one repair, the list of what it could not bring back.
LOSSES = "lost.txt"
#: What `watch` has reported.
WATCH = "watch"
WATCH_MEMORY, DAMAGED_WATCH_MEMORY = f"{WATCH}/reported.sqlite", f"{WATCH}/reported.damaged"
#: In a temporary copy of a warehouse, the file that holds the path of the original.
COPIED_FROM = ".copied-from"
#: Where a commit prepares its parts and records its intent.
PENDING = ".pending"
INTENT = f"{PENDING}/intent.json"

PART_FOLDERS = (PARQUET, LEDGER_PARTS, INTERNAL, SPARE)
_DATABASE_FILES = (DATABASE, WAL, NEXT_DATABASE, PREVIOUS_DATABASE)
_LOCK_FILES = (LOCK, SOFT_LOCK, LOCK_HELD)
OWN_NAMES = frozenset(
    (MANIFEST, *_LOCK_FILES, DAMAGED, WATCH, PENDING, *_DATABASE_FILES, *PART_FOLDERS)
)
