"""Every number in a log comes back from SQL bit for bit, once."""

import math
import random
import struct
from collections import Counter

import pytest
from helpers import write_state

pytestmark = pytest.mark.slow

EDGES = [0.0, -0.0, math.nan, math.inf, -math.inf, 5e-324, 1.7976931348623157e308, 0.1, 2**53, -1]
EVERY_NUMBER = """
    with logged as (
        unpivot (select * exclude (step) from train_logs)
        on epoch, loss, learning_rate, grad_norm into name log_key value value
    ),
    entries as (
        select run_id, log_index, step, epoch from evals
        anti join train_logs using (run_id, log_index)
        union select run_id, log_index, step, null from summaries
        union select run_id, log_index, step, null from train_logs
    )
    select run_name, log_index, log_key, value from (
        select run_id, log_index, log_key, value from logged
        union all select run_id, log_index, log_key, value from train_metrics
        union all select run_id, log_index, log_key, value from evals
        union all select run_id, log_index, log_key, value from summaries
        union all select run_id, log_index, 'step', step from entries where step is not null
        union all select run_id, log_index, 'epoch', epoch from entries where epoch is not null
    ) join runs using (run_id)
"""


def number(rng):
    if rng.random() < 0.3:
        return rng.choice(EDGES)
    value = struct.unpack("d", rng.randbytes(8))[0]
    return math.nan if math.isnan(value) else value  # JSON has only one NaN.


def make_entry(rng, is_flat):
    """An entry, and the numbers in it by flattened key."""
    first, *optional = rng.choice(
        [
            ["loss", "learning_rate", "grad_norm", "lr", "kl", "eval_inline", "train_runtime"],
            ["eval_loss", "eval_runtime", "eval_f1", "tokens"],
            ["test_set_runtime", "test_set_wer"],
            ["train_runtime", "total_flos", "train_loss"],
            ["reward", "grad_norm"],
        ]
    )
    keys = [first, *(key for key in [*optional, "epoch"] if rng.random() < 0.7)]
    flat = {key: number(rng) for key in keys}
    if rng.random() < 0.9:
        flat["step"] = rng.randrange(2 ** rng.choice([4, 53]))
    entry = dict(flat)
    if not is_flat and rng.random() < 0.5:
        flat |= {"x.a": number(rng), "x.b.1": number(rng), "quoted": number(rng)}
        entry["x"] = {"a": flat["x.a"], "b": ["text", flat["x.b.1"], None]}
        entry["quoted"] = repr(flat["quoted"])
    return entry, flat


@pytest.mark.parametrize("seed", [1, 2])
def test_every_number_comes_back_bit_for_bit_once(warehouse, tmp_path, seed):
    rng = random.Random(seed)
    expected = Counter()
    for run in range(80):
        made = [make_entry(rng, is_flat=run % 2) for _ in range(rng.randrange(60))]
        write_state(tmp_path / "in" / f"run-{run}", [entry for entry, _ in made])
        expected.update(
            (f"run-{run}", index, key, struct.pack("d", value))
            for index, (_, flat) in enumerate(made)
            for key, value in flat.items()
        )

    warehouse.ingest(tmp_path / "in")

    found = warehouse.sql(EVERY_NUMBER).rows()
    assert len(found) > 5000
    assert Counter((*row[:3], struct.pack("d", row[3])) for row in found) == expected
