"""As much of the contents of W&B's records as is read.

The fields that name people and machines are not listed, so they are never decoded.
"""

from warehouse.parse.messages import message_classes

_MESSAGES = {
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
}
Run, Exit, Items = message_classes(_MESSAGES, "Run", "Exit", "Items")
