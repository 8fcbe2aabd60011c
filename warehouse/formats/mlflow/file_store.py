"""One run's folder in `mlruns`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import yaml

from warehouse.formats.format import Files
from warehouse.formats.mlflow.names import EXPERIMENT, METRICS, PARAMS, PARENT, RUN, RUN_NAME
from warehouse.formats.mlflow.runs import SYSTEM_METRICS, About, Points, note
from warehouse.parse.document import refuse_placeholder, refuse_pointer
from warehouse.parse.limits import Refused, check_limit
from warehouse.parse.log_limits import MAX_KEYS, MAX_VALUES
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.text import as_text

_STATUSES = {"1": "RUNNING", "2": "SCHEDULED", "3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_MAX_META_BYTES = 2**16
_MAX_META_LISTS_AND_MAPS = 100
#: Windows marks a downloaded file, and WSL shows that mark as a file beside it.
_DOWNLOAD_MARK = "Zone.Identifier"


def read(files: Files, builder: LogBuilder) -> None:
    """Of a deleted run, nothing is noted."""
    run = _meta(files[RUN]())
    if not (run_id := run.get("run_id") or run.get("run_uuid")):
        raise Refused("unsupported", "It names no run, as the meta.yaml of a run in MLflow does.")
    experiment = _experiment(files)
    if "deleted" in (run.get("lifecycle_stage"), experiment.get("lifecycle_stage")):
        return
    about = About(
        run_id,
        run.get("run_name") or _tag(files, RUN_NAME) or run.get("name"),
        experiment.get("name"),
        run.get("start_time"),
        _STATUSES.get(run.get("status", "")),
        _tag(files, PARENT),
    )
    texts = ((key, as_text(files[path](), "replace")) for key, path in _keys(files, PARAMS))
    note(builder, about, {key: text.rstrip("\r\n") for key, text in texts}, *_points(files))


def _tag(files: Files, path: str) -> str | None:
    return as_text(files[path](), "replace").rstrip("\r\n") if path in files else None


def _meta(data: bytes) -> dict[str, str]:
    """The plain fields, all as text: an id of digits alone must not become a number."""
    refuse_placeholder(data)
    check_limit(len(data), _MAX_META_BYTES, "bytes in a meta.yaml")
    # The loader in C has no limit on nesting, and would overflow its stack.
    openings = sum(map(data.count, (b"[", b"{", b"- ", b"? ")))
    is_flat = openings < _MAX_META_LISTS_AND_MAPS
    loader: Any = yaml.CBaseLoader if is_flat and yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        fields = yaml.load(as_text(data, "replace"), loader)
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Refused("unreadable", "A meta.yaml of the run is damaged. Copy it again.")
    texts = ((name, x) for name, x in fields.items() if isinstance(x, str) and x != "null")
    # YAML can spell a lone surrogate, which Parquet cannot hold.
    return {name: text.encode(errors="replace").decode() for name, text in texts}


def _experiment(files: Files) -> dict[str, str]:
    """A run's folder may have been copied out of its experiment's."""
    data = files[EXPERIMENT]() if EXPERIMENT in files else b""
    try:
        fields = _meta(data)
    except Refused:
        return {}
    return fields if "experiment_id" in fields else {}


def _keys(files: Files, folder: str) -> Iterator[tuple[str, str]]:
    """Each key that has a file in the folder, and that file's path."""
    for path in sorted(files):
        if path.startswith(folder) and not path.endswith(_DOWNLOAD_MARK):
            yield path.removeprefix(folder), path


def _points(files: Files) -> tuple[Points, int]:
    """The numbers of all metrics, and how many lines were damaged."""
    paths = {key: path for key, path in _keys(files, METRICS) if not key.startswith(SYSTEM_METRICS)}
    check_limit(len(paths), MAX_KEYS, "distinct keys")
    texts = [_whole_lines(files[path]()) for path in paths.values()]
    counts = [text.count(b"\n") for text in texts]
    check_limit(sum(counts), MAX_VALUES, "numbers")
    lines = _parsed(texts)
    milliseconds, values, steps = (
        lines[name].to_numpy().astype(np.float64) for name in ("milliseconds", "value", "step")
    )
    key_ids = np.arange(len(paths)).repeat(counts)
    is_sound, is_blank = lines["is_sound"].to_numpy(), lines["is_blank"].to_numpy()
    # A file with no sound line is no metric, but one that a file manager left.
    is_in_a_metric = (np.bincount(key_ids, is_sound) > 0)[key_ids]
    damaged_lines = int(np.count_nonzero(is_in_a_metric & ~is_sound & ~is_blank))
    points = Points(list(paths), key_ids, values, steps, milliseconds)
    return (points if is_sound.all() else points.take(is_sound)), damaged_lines


def _whole_lines(data: bytes) -> bytes:
    """A last line without its end may lack digits, and is read when the file has grown."""
    refuse_pointer(data)
    text = as_text(data, "replace")
    # A crash can leave zero bytes before the next launch's first line.
    return text[: text.rfind("\n") + 1].replace("\0", "").replace("\r", "").encode()


def _parsed(texts: list[bytes]) -> pl.DataFrame:
    """A row for each line. Old lines have no step, and new ones may name a dataset after it."""
    fields = pl.read_csv(
        b"".join([b"milliseconds value step dataset digest\n", *texts]),
        separator=" ",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    numbers = {
        "milliseconds": pl.col("milliseconds").cast(pl.Int64, strict=False),
        "value": pl.col("value").cast(pl.Float64, strict=False),
        "step": pl.col("step").fill_null("0").cast(pl.Int64, strict=False),
    }
    # A line that was cut, and then written on from, has four fields.
    has_all_fields = pl.col("dataset").is_null() | pl.col("digest").is_not_null()
    is_blank = pl.all_horizontal(pl.all().is_null())
    return fields.select(**numbers, is_sound=has_all_fields, is_blank=is_blank).with_columns(
        is_sound=pl.all_horizontal("is_sound", pl.col(*numbers).is_not_null())
    )
