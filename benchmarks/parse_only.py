"""The floor: read and parse every file on every core, and keep nothing: ARCHIVE."""

import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jiter


def parse(path: Path) -> int:
    return len(jiter.from_json(path.read_bytes(), cache_mode="keys")["log_history"])


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=gc.disable) as pool:
        paths = Path(sys.argv[1]).rglob("trainer_state.json")
        print(sum(pool.map(parse, paths, chunksize=100)))
