"""Numbers by which a log finds the runs that are worth comparing it with.

A fingerprint is made of two values, each cut to four digits so that every format gives the same:
a loss and the next one, or an eval's loss and its runtime. So losses of 2.31072 and 2.10458 make
the same fingerprint as the 2.311 and 2.105 that a console shows.
"""

from __future__ import annotations

from collections.abc import Collection

from warehouse.lazy_numpy import Floats, Integers, np
from warehouse.parse.launch import Launch
from warehouse.parse.shapes import text_digest
from warehouse.runs.evidence.agreement import LossSeries, Overlap

#: A table of evals has no train loss and no runtime, so these losses make fingerprints too.
EVAL_LOSS = "eval_loss"
#: The pairs of keys whose values, in one entry, make a fingerprint.
TIMED_LOSSES = (("eval_loss", "eval_runtime"), ("train_loss", "train_runtime"))
#: A value on the edge of its rounding can be cut either way, so one fingerprint is not enough.
ENOUGH_FINGERPRINTS = 3
_NO_PARTS = ("eval_", "test_", "predict_", "train_")
Fingerprints = Integers


def of_pairs(firsts: Floats, seconds: Floats) -> Fingerprints:
    """A fingerprint for each pair of values. A pair that could be any run's gives 0."""
    first, second = _four_digits(firsts), _four_digits(seconds)
    return np.where((first != 0) & (second != 0) & (first != second), (first << 31) + second, 0)


def of_losses(losses: Floats) -> Fingerprints:
    """In order of step."""
    losses = losses[~np.isnan(losses)]
    return _usable(of_pairs(losses[:-1], losses[1:]))


def of_series(losses: LossSeries) -> Fingerprints:
    keys = (_lead_loss(losses), EVAL_LOSS)
    found = [of_losses(losses[key].values if key in losses else np.zeros(0)) for key in keys]
    for loss, runtime in TIMED_LOSSES:
        if loss in losses and runtime in losses:
            together = Overlap.of(losses[loss], losses[runtime])
            found.append(_usable(of_pairs(together.ours, together.theirs)))
    return np.concatenate(found)


def of_launch(launch: Launch) -> list[Fingerprints]:
    """Those of its train losses, eval losses and each kind of timed loss. They need no steps."""
    keys = (_lead_loss(launch.log.number_keys()), EVAL_LOSS)
    found = [of_losses(launch.column(key)) for key in keys]
    for losses, runtimes in (map(launch.column, pair) for pair in TIMED_LOSSES):
        is_timed = ~np.isnan(runtimes)
        found.append(_usable(of_pairs(losses[is_timed], runtimes[is_timed])))
    return found


def _lead_loss(keys: Collection[str]) -> str:
    """The train loss or, for a writer that logs only its parts, the first of those."""
    parts = (key for key in keys if key.endswith("_loss") and not key.startswith(_NO_PARTS))
    return "loss" if "loss" in keys else min(parts, default="loss")


def first_fingerprints(launch: Launch) -> list[int]:
    """A launch's first few of each kind."""
    of_values = [each for some in of_launch(launch) for each in some[:ENOUGH_FINGERPRINTS].tolist()]
    # The fingerprint of a run's own id is negative, and so is never that of a pair of values.
    of_key = [-int.from_bytes(text_digest(launch.run_key)[:7])] if launch.run_key else []
    return of_values + of_key


def _usable(found: Fingerprints) -> Fingerprints:
    return found.compress(found != 0)


def _four_digits(values: Floats) -> Fingerprints:
    """A code for each value's first four digits and its size; 0 for zero and for no number."""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32).astype(np.float64)
        # Adding a little keeps 0.99996 and 1.0 in one size.
        sizes = np.floor(np.log10(abs(single) * 1.00005))
        codes = np.rint(single / 10 ** (sizes - 3)) + 20_000 * (sizes + 50)
    return np.where(np.isfinite(codes), codes, 0).astype(np.int64)
