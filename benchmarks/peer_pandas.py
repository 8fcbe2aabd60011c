"""The script that a user would write with json and pandas: ARCHIVE OUT."""

import json
import sys
from pathlib import Path

import pandas as pd

archive, out = map(Path, sys.argv[1:])
runs, train, evals = [], [], []
for path in archive.rglob("trainer_state.json"):
    state = json.loads(path.read_bytes())
    run = str(path.parent)
    for index, entry in enumerate(state.pop("log_history")):
        if "loss" in entry:
            get = entry.get
            train.append(
                (
                    run,
                    index,
                    get("step"),
                    get("epoch"),
                    get("loss"),
                    get("learning_rate"),
                    get("grad_norm"),
                )
            )
        else:
            evals.extend(
                (run, index, entry["step"], entry["epoch"], key, value)
                for key, value in entry.items()
                if key.startswith("eval_")
            )
    runs.append({"run": run, **{k: v for k, v in state.items() if not isinstance(v, dict)}})

out.mkdir(parents=True)
entry_columns = ["run", "log_index", "step", "epoch"]
pd.DataFrame(runs).to_parquet(out / "runs.parquet")
pd.DataFrame(train, columns=[*entry_columns, "loss", "learning_rate", "grad_norm"]).to_parquet(
    out / "train_logs.parquet"
)
pd.DataFrame(evals, columns=[*entry_columns, "log_key", "value"]).to_parquet(out / "evals.parquet")
