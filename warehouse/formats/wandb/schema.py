"""As much of W&B's `Record` message as is read.

The fields that name people and machines, and those that hold console text, are not listed. So
they are never decoded.
"""

from warehouse.parse.messages import message_classes

_MESSAGES = {
    # This one is ours: `records.py` frames a file's records as its fields.
    "RecordList": {"records": (16, "[bytes]")},
    "Record": {
        "history": (2, "bytes"),
        "summary": (3, "bytes"),
        "config": (5, "Items"),
        "run": (17, "Run"),
        "exit": (18, "Exit"),
    },
    "Run": {
        "id": (1, "bytes"),
        "project": (3, "bytes"),
        "config": (4, "Items"),
        "name": (8, "bytes"),
        "start": (17, "Time"),
    },
    "Time": {"seconds": (1, "int64"), "nanoseconds": (2, "int32")},
    "Exit": {"code": (1, "int32")},
    # A row of history, and an update of the summary or the config, are each such a list.
    "Items": {"items": (1, "[Item]")},
    "Item": {"key": (1, "bytes"), "nested_key": (2, "[bytes]"), "json": (16, "bytes")},
    # Messages that are parsed end to end are merged: single fields into one, and repeated ones
    # into a list. So these four, with the numbers of `RecordList`, `Record`, `Items` and `Item`,
    # give many records, and the items of many rows, as columns.
    "MergedList": {"records": (16, "ManyRecords")},
    "ManyRecords": {
        "histories": (2, "[bytes]"),
        "summaries": (3, "[bytes]"),
        "configs": (5, "[bytes]"),
        "runs": (17, "[bytes]"),
        "exits": (18, "[bytes]"),
    },
    "Columns": {"items": (1, "OneItem")},
    "OneItem": {"keys": (1, "[bytes]"), "nested_keys": (2, "[bytes]"), "jsons": (16, "[bytes]")},
}
RecordList, Record, Items, MergedList, Columns = message_classes(
    _MESSAGES, "RecordList", "Record", "Items", "MergedList", "Columns"
)
