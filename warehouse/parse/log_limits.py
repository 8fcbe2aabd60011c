"""How much of one log is read. Each limit is checked while reading, so a refusal comes early."""

#: Console output and JSON lines, after decompression.
MAX_TEXT_BYTES = 256 * 2**20
#: An event file, most of which may be images that are passed over.
MAX_EVENT_BYTES = 16 * 2**30
#: A small gzipped file can unpack to a thousand times its size, all of which must be read.
MAX_GUNZIPPED_BYTES = 2**30
#: A record of an event file, or a line of JSON. The closing line of ms-swift holds the whole log.
MAX_RECORD_BYTES = 32 * 2**20
MAX_RECORDS = 2_500_000
#: W&B also makes a record of each redrawing of a progress bar.
MAX_WANDB_RECORDS = 50_000_000
#: Its records of the run, the config and the exit, each of which is decoded and noted alone.
MAX_WANDB_UPDATES = 200_000
#: Lines of JSON, or lines of console output that have to be looked into.
MAX_LINES = 350_000
MAX_VALUES = 2_500_000
MAX_KEYS = 10_000
#: Each distinct set of keys in an entry is classified key by key.
MAX_KEYS_IN_DISTINCT_SETS = 500_000
#: These parts of console output take far longer to read than the rest.
MAX_PRINTED_ENTRY_BYTES = 64 * 2**20
MAX_EXCEPTION_BYTES = 4 * 2**20
MAX_RESULTS_TABLE_BYTES = 2**20
MAX_LAUNCHES = 500
#: Each node of each launch may write to one file.
MAX_WRITERS = 5_000
