"""A run folder's saved models: keeping their record current, and telling whose each one is."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from warehouse.ingest.record import Record, Run
from warehouse.parse.limits import MAX_SIDECAR_BYTES, Refused
from warehouse.parse.settings import read_settings
from warehouse.secrets import masked
from warehouse.sources import paths
from warehouse.sources.listing import Listing, Role
from warehouse.sources.model_files import ARGUMENTS, SavedModel

_BASE_SETTING = "base_model_name_or_path"
#: Files that were copied together get times about this close, which tell nothing of the training.
_COPY_SECONDS = 1.0
_NO_RECORD = (
    "it holds a model, but no state or log, so it is no run. To leave a record, set "
    "save_strategy to 'steps' or 'epoch', or call trainer.save_state() beside save_model()."
)
_INSIDE_A_RUN = (
    "it holds a model, but no state or log, so its step is not known and it is never offered. "
    "A run's final model is the one that trainer.save_model() writes into the run's own folder."
)


class Owned(NamedTuple):
    """A saved model, and one run that it belongs to."""

    path: str
    model: SavedModel
    run: Run | None
    step: int | None
    #: The run's state lies in the folder.
    has_state: bool


def models_now(
    listing: Listing, before: Mapping[str, SavedModel], states: Collection[str]
) -> dict[str, SavedModel]:
    """The models that the scan saw, and the stored ones in places where it did not look.

    `states` are the state files that it listed or found gone. Where it shows no model beside one,
    what that folder holds is no longer known.
    """
    outdated = {paths.split(path)[0] for path in states} if before else set()
    unseen = {
        path: model
        for path, model in before.items()
        if path not in outdated and not listing.coverage.includes(path)
    }
    seen = {
        path: _with_base(listing, path, model, before.get(path, SavedModel()))
        for path, model in listing.models.items()
    }
    bases = {model.base_model for model in seen.values()}
    base_dirs = {base: _find_base(listing.run_dir, base) for base in bases if base}
    return unseen | {
        path: model._replace(base_dir=base_dirs[model.base_model]) if model.base_model else model
        for path, model in seen.items()
    }


def has_unread_config(models: Mapping[str, SavedModel]) -> bool:
    return any(model.config and not model.config_stamp for model in models.values())


def _with_base(listing: Listing, path: str, model: SavedModel, old: SavedModel) -> SavedModel:
    """The model with the base that its adapter's config names."""
    if model.config is None:
        return model
    config = listing.files[Role.ADAPTER_CONFIG][paths.join(path, model.config)]
    model = model._replace(base_model=old.base_model)
    if config.stamp == old.config_stamp:
        return model._replace(config_stamp=config.stamp)
    try:
        data = config.read(MAX_SIDECAR_BYTES)
    except Refused:
        return model  # Without a stamp, the config is tried again by the next ingest.
    with suppress(Refused):
        named = (setting for setting in read_settings(data) if setting.name == _BASE_SETTING)
        # The ledger keeps it, and a record is stored as it is.
        model = model._replace(base_model=next((masked(each.value_text) for each in named), None))
    return model._replace(config_stamp=config.stamp)


def _find_base(run_dir: str, base: str) -> str | None:
    """The folder on this disk that an adapter's base leads to, through any links.

    A relative path was meant from the job's working folder, which is likely above the run's.
    """
    # To look at a network path, Windows would log in to whichever host the file names.
    is_network_path = base[:2].replace("\\", "/") == "//"
    if is_network_path or not paths.is_local(run_dir) or paths.INSIDE in run_dir:
        return None
    places = (os.path.join(above, base) for above in paths.lineage(paths.split(run_dir)[0]))
    found = next(filter(os.path.isdir, places), None)
    return found and paths.storable(paths.slashed(os.path.realpath(found)))


def unrecorded_model(listing: Listing, before: Record, after: Record) -> list[str]:
    """A warning, when a folder is first seen to hold weights and nothing that makes a run."""

    def has_weights(record: Record) -> bool:
        return any(model.weights not in (None, "none") for model in record.models.values())

    has_record = after.runs or after.rejects or any(log.launches for log in after.logs.files)
    if has_record or has_weights(before) or not has_weights(after):
        return []
    is_the_trainers = paths.join(listing.run_dir, ARGUMENTS) in listing.files[Role.SIDECAR]
    is_a_part = listing.lies_in_a_model and not is_the_trainers
    warning = _INSIDE_A_RUN if listing.lies_in_a_run else _NO_RECORD
    return [] if is_a_part else [f"{listing.run_dir}: {warning}"]


def with_owners(run_dir: str, record: Record) -> Iterator[Owned]:
    """Each model once for each run that it belongs to, or once with none."""
    steps_in: dict[str, dict[Run, int | None]] = defaultdict(dict)
    for run in (run for run in record.runs if not run.is_log_only):
        for snapshot in (snapshot for snapshot in run.snapshots if snapshot.is_present):
            steps_in[snapshot.folder].setdefault(run, snapshot.history.global_step)
    for path, model in sorted(record.models.items()):
        states = steps_in.get(path, {})
        owners: Mapping[Run, int | None]
        if model.links_to:
            owners = {}
        elif path == run_dir:
            runs = _last_to_write(record, model, must_be_clear=True)
            owners = {run: states.get(run) for run in runs}
        else:
            step = paths.checkpoint_step(path)
            owners = states or dict.fromkeys(_last_to_write(record, model), step)
        kept = {run: step for run, step in owners.items() if not run.is_forgotten}
        yield from (Owned(path, model, run, step, run in states) for run, step in kept.items())
        # The weights of a forgotten run are still on disk, and may need another run's.
        if not kept and (model.weights != "none" or not owners):
            yield Owned(path, model, None, None, bool(states))


def _last_to_write(record: Record, model: SavedModel, *, must_be_clear: bool = False) -> list[Run]:
    """The run of the folder whose last file is nearest in time to the model, if there is one.

    In a reused folder the state beside a model may be an earlier training's, so only times can
    tell. Take a model from 12:00, and runs that last wrote at 9:00 and 11:58: it is the second's.
    Had they last written at 11:57 and 11:58, that would not be clear.
    """
    if len(record.runs) < 2:
        return list(record.runs)
    saved_at = model.modified_at
    times = defaultdict(list)
    for log in record.logs.files:
        for run_id in log.run_ids():
            times[run_id].append(log.modified_at)

    def distance(run: Run) -> float:
        own = (*times[run.run_id], *(snapshot.modified_at for snapshot in run.snapshots))
        last = max((time for time in own if time is not None), default=None)
        return math.inf if last is None or saved_at is None else abs(saved_at - last)

    nearest, second, *_ = sorted(record.runs, key=lambda run: (distance(run), run.run_id))
    is_clear = 2 * distance(nearest) + _COPY_SECONDS < distance(second)
    return [nearest] if is_clear or not must_be_clear else []
