"""Giving each log to the run that it belongs to, once the folders that changed have been read.

All of it follows from the stored states and logs, so the order in which they came changes nothing.
Only a run's identity is carried over from the last joining.
"""

from collections.abc import Collection

from warehouse.ingest.joining.context import Context, Joined
from warehouse.store.transaction import Transaction

__all__ = ["Context", "Joined", "join_logs"]


def join_logs(transaction: Transaction, changed: Collection[str], context: Context) -> Joined:
    """Join anew the logs that these folders concern, as one step of the transaction."""
    folders = transaction.catalog.folders
    if not changed or not any(folder.logs for folder in folders.values()):
        return Joined()
    from warehouse.ingest.joining.step import join

    return join(transaction, changed, context)
