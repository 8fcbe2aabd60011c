"""A digest of each log entry, by which a later ingest recognises it.

Digests are stored, so changing how they are made changes the storage format.
"""

import numpy as np
from numpy.typing import NDArray

from warehouse.parse.log import Log
from warehouse.parse.shapes import Keys, shape_of, text_digest


def entry_digests(log: Log, *, plain: bool = False) -> NDArray[np.uint64]:
    """The sum of a hash of each key with its value, and so blind to their order and spelling.

    `plain` digests take no account of which keys held text, null or more structure.
    """
    salts = log.by_entry([shape.salts for shape in log.shapes], object)
    # Adding zero turns -0.0 into 0.0. The mixing steps are SplitMix64's.
    mixed = (log.values + 0.0).view(np.uint64)
    mixed ^= np.frombuffer(b"".join(salts.tolist()), "<u8")
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= factor
    mixed ^= mixed >> 31
    totals = np.zeros(len(mixed) + 1, np.uint64)
    mixed.cumsum(out=totals[1:])
    totals = totals.take(log.bounds)
    digests = totals[1:] - totals[:-1]
    shapes = [shape_of(Keys(()))] * len(log.shapes) if plain else log.shapes
    digests += log.by_entry([shape.seed for shape in shapes], np.uint64)
    if log.notes:
        texts = b"".join(text_digest(f"{note.log_key}\0{note.text}") for note in log.notes)
        np.add.at(digests, [note.log_index for note in log.notes], np.frombuffer(texts, "<u8"))
    return digests
