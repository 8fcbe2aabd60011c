"""Which run saved the model that a result is of. In doubt the answer is none, with the reason."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from warehouse.results.copies import Copies
from warehouse.results.folders import MAX_RIVALS, Fit, FolderIndex
from warehouse.results.known_runs import COPY_SECONDS, KnownRun, Saving
from warehouse.results.model_paths import (
    ModelPath,
    could_be_hub_id,
    differ_in_a_number,
    is_absolute,
    is_common_name,
    is_in_hub_cache,
    normalized,
    parts_of,
    readings,
    shared_ending,
)
from warehouse.secrets.logins import without_logins
from warehouse.sources import paths

#: A file that was written later than this after its evaluation began is taken for a copy.
_LONGEST_EVALUATION_SECONDS = 24 * 3600
_RUNS_TO_NAME = 3

Status = Literal["attached", "hub", "unmatched", "ambiguous", "forgotten"]


class EarlierAttachment(NamedTuple):
    """That of a result, or of a copy of it, until now."""

    written_at: float
    #: A scan had seen the model, and so knew when it was saved.
    was_seen: bool


class Measured(NamedTuple):
    """What a result tells of its model. Times are in seconds since 1970."""

    model: str | None
    #: None for a spreadsheet, whose place says nothing of its models.
    file: str | None = None
    is_from_hub: bool = False
    started_at: float | None = None
    written_at: float | None = None
    is_present: bool = False
    #: By the id of their run.
    earlier: Mapping[str, Sequence[EarlierAttachment]] = {}


class Attachment(NamedTuple):
    status: Status
    run_id: str | None = None
    step: int | None = None
    model_dir: str | None = None
    detail: str | None = None
    #: The forgotten run that it would be attached to.
    forgotten_id: str | None = None


class _Candidate(NamedTuple):
    known: KnownRun
    saving: Saving


class Matcher:
    def __init__(
        self, runs: Collection[KnownRun], copies: Copies, named: Iterable[tuple[str, str]]
    ) -> None:
        """`named` has the model and the file of each result."""
        self._folders, self._copies = FolderIndex(runs), copies
        self._base_names = {_model_name(base) for known in runs for base in known.bases}
        self._saved_at_step: dict[int | None, list[KnownRun]] = defaultdict(list)
        for known in runs:
            steps = {each.step for each in known.checkpoints.values()} | {known.last_step}
            for step in steps - {None}:
                self._saved_at_step[step].append(known)
        #: The runs that some result names by more than their folder's own name. It is empty while
        #: they are being found, since a fit depends on it.
        self._named_fully: set[KnownRun] = set()
        fits = (fit for model, file in named for _, fit in self._fits(model, file))
        self._named_fully = {known for fit in fits if fit.shared > 1 for known in fit.runs}

    def attachment_of(self, result: Measured) -> Attachment:
        model = normalized(result.model or "")
        if not model:
            return self._by_place(result)
        if known := self.stated_run(model):
            return attached_to(known, list(readings(model))[-1])
        if result.is_from_hub or is_in_hub_cache(model):
            return Attachment("hub")
        holder = self._checkpoint_around(result.file) if result.file else None
        best = max(self._fits(result.model or "", result.file), key=_closeness, default=None)
        if best and not (holder and _is_like_a_mount(*best)):
            return self._among(*best, result)
        path, is_like_hub_id = list(readings(model))[-1], could_be_hub_id(result.model or "")
        is_a_base = not path.checkpoint and _model_name(model) in self._base_names
        is_another_model = is_a_base or (is_like_hub_id and "/" in model)
        # A container's mount, a served name or an old name tells less than where the file lies.
        if holder and not is_another_model and _could_be_called(holder[0], path):
            return self._among(*holder, result)
        return Attachment("hub") if is_like_hub_id else self._without_a_folder(path)

    def stated_run(self, model: str) -> KnownRun | None:
        """The run that a person has said this model is of."""
        return self._folders.stated.get(stated_folder_of(model))

    def _fits(self, written: str, file: str | None) -> Iterator[tuple[ModelPath, Fit]]:
        model, is_like_hub_id = normalized(written), could_be_hub_id(written)
        for path in readings(model):
            fit = self._folders.exact_fit(path.folder, file)
            fit = fit or self._folders.fit_by_ending(path.folder, file)
            if fit is None or all(self._goes_by_another_path(k, path, fit) for k in fit.runs):
                continue
            # A run is often named after its base: `saves/Qwen3-8B` is not `Qwen/Qwen3-8B`.
            is_a_base = any(model in known.bases for known in fit.runs[:MAX_RIVALS])
            if is_like_hub_id:
                is_typed = any(model in known.output_dirs for known in fit.runs[:MAX_RIVALS])
                if not is_a_base and (fit.is_exact or is_typed or fit.shared > 1):
                    yield path, fit
            elif fit.is_exact or not is_a_base:
                yield path, fit

    def _goes_by_another_path(self, known: KnownRun, path: ModelPath, fit: Fit) -> bool:
        """A run that trained in `/scratch/a/bert` is not the one in `/scratch/b/bert`."""
        named = parts_of(path.folder)
        if fit.is_exact or fit.shared == len(named):
            return False
        if fit.shared == 1 and known in self._named_fully:
            return True
        absolute = [parts_of(folder) for folder in known.output_dirs if is_absolute(folder)]
        on_that_machine = [own for own in absolute if own[:1] == named[:1]]
        # A longer fit with the folder that the run lies in now shows that it was moved.
        return is_absolute(path.folder) and any(
            fit.shared in (1, shared_ending(own, named)) for own in on_that_machine
        )

    def _by_place(self, result: Measured) -> Attachment:
        """A file that names no model is of the checkpoint or the run folder that it lies in."""
        file = result.file or ""
        if holder := self._checkpoint_around(file):
            return self._among(*holder, result)
        if runs := self._folders.trained_in(paths.split(file)[0]):
            return self._among(ModelPath(""), Fit(runs, is_exact=True), result)
        return _unmatched("It names no model, and lies in no checkpoint of a stored run.")

    def _among(self, path: ModelPath, fit: Fit, result: Measured) -> Attachment:
        if len(fit.runs) > MAX_RIVALS:
            return _ambiguous(fit.runs)
        able = [_Candidate(each, saving) for each in fit.runs if (saving := each.saving_of(path))]
        if not able:
            return _unmatched(f"No {path.checkpoint} is known of {_listed(fit.runs)}.")
        if any(each.saving.model_dir for each in able):
            able = [x for x in able if x.saving.model_dir or not x.known.never_saves_at(path.step)]
        redated = [each for each in _as_until_now(result, able) if _was_redated(each, result)]
        if redated and fit.is_one_folder:
            able = redated
        left = [each for each in able if each in redated or not _was_saved_later(each, fit, result)]
        if not left:
            runs = _listed([each.known for each in able])
            return _unmatched(
                f"It was measured before {runs} saved that model, so it is likely of an earlier "
                "training in the same folder."
            )
        left += _unseen_successors(left, path, fit, result)
        if len(left) > 1 and fit.is_one_folder:
            left = _in_a_reused_folder(result, left) or left
        if len(left) > 1:
            left = _lying_with(result, left) or left
        if len(left) > 1 and not self._copies.are_one_training([each.known.run for each in left]):
            return _ambiguous([each.known for each in left])
        known, saving = _original(path, left)
        return _attached(known, saving.step, saving.model_dir)

    def _checkpoint_around(self, file: str) -> tuple[ModelPath, Fit] | None:
        folder = next(filter(paths.is_checkpoint, paths.lineage(paths.split(file)[0])), None)
        if folder is None:
            return None
        run_dir = paths.run_dir_of(folder)
        runs = self._folders.trained_in(run_dir)
        path = ModelPath(run_dir, paths.below(run_dir, folder))
        return (path, Fit(runs, is_exact=True)) if runs else None

    def _without_a_folder(self, path: ModelPath) -> Attachment:
        """A step alone attaches nothing, since all runs of a project tend to save at the same."""
        runs = self._saved_at_step.get(path.step, [])
        if not path.folder and len(runs) > 1:
            return _ambiguous(runs)
        hint = f" Only its step fits {_listed(runs)}." if runs else ""
        return _unmatched(f"No stored run is known to have saved it.{hint}")


def attached_to(known: KnownRun, path: ModelPath) -> Attachment:
    """For a run that a person has named, and that therefore needs no evidence."""
    saving = known.saving_of(path)
    return _attached(known, *(saving[:2] if saving else (path.step, None)))


def stated_folder_of(model: str) -> str:
    """The run folder in a model's path; the whole path if it is only a checkpoint's name.

    It has no login, and so is the same whether the path shows a login or its pseudonym.
    """
    *_, path = readings(model)
    return without_logins(path.folder or normalized(model))


def _model_name(model: str) -> str:
    """`Qwen/Qwen3-8B` and its copy `/weights/Qwen3-8B` have one. `/model` is only itself."""
    model = model.partition("@")[0].lower()
    name = model.rpartition("/")[2]
    return model if is_common_name(name) else name


def _is_like_a_mount(path: ModelPath, fit: Fit) -> bool:
    """`/model` may be a run's `output_dir` in one container, and any checkpoint in the next."""
    names = parts_of(path.folder)
    return not (fit.is_exact or path.checkpoint) and all(map(is_common_name, names))


def _could_be_called(found: ModelPath, named: ModelPath) -> bool:
    is_a_neighbour = differ_in_a_number(parts_of(named.folder), parts_of(found.folder))
    return named.checkpoint in ("", found.checkpoint) and not is_a_neighbour


def _closeness(found: tuple[ModelPath, Fit]) -> tuple[bool, int]:
    path, fit = found
    return fit.is_exact, fit.shared + bool(path.export)


def _lying_with(result: Measured, candidates: list[_Candidate]) -> list[_Candidate]:
    """Those whose state lies in the very checkpoint that holds the result."""
    if not (result.is_present and result.file):
        return []
    around = set(paths.lineage(paths.split(result.file)[0]))
    return [
        each for each in candidates if each.saving.model_dir in around & each.known.present_dirs
    ]


def _unseen_successors(
    candidates: list[_Candidate], path: ModelPath, fit: Fit, result: Measured
) -> list[_Candidate]:
    """Runs that saved there after the candidates were gone, and were renamed before any ingest."""
    if any(each.known.is_where_it_was_found for each in candidates):
        return []
    last = max(each.saving.latest for each in candidates)
    others = (_Candidate(k, saving) for k in fit.former_tenants if (saving := k.saving_of(path)))
    later = (each for each in others if each.saving.earliest > last)
    return [each for each in later if not _was_saved_later(each, fit, result)]


def _in_a_reused_folder(result: Measured, candidates: list[_Candidate]) -> list[_Candidate]:
    """The one whose model was measured, of runs that trained in one folder; none in doubt."""
    time = result.started_at or result.written_at
    copied = [each for each in candidates if each.known.has_times_of_a_copy]
    if not copied:
        return _in_the_folder_at(time, candidates)
    # What was settled while the files had their true times stays so.
    if earlier := _as_until_now(result, candidates):
        return earlier
    is_after_the_copy = time and all(each.saving.earliest <= time for each in copied)
    return _in_the_folder_at(time, candidates) if is_after_the_copy else []


def _as_until_now(result: Measured, candidates: list[_Candidate]) -> list[_Candidate]:
    """The one that the result was attached to; none if that does not single one out.

    Two runs may each have had an equal file. Of one run's equal files `results` lists the latest.
    So the file with the result's own time counts, or else the next after it, or else the last.
    """
    time = result.written_at or 0
    by_distance = defaultdict(list)
    for each in candidates:
        if own := result.earlier.get(each.known.run.run_id):
            distances = ((x.written_at < time, abs(x.written_at - time)) for x in own)
            by_distance[min(distances)].append(each)
    nearest = by_distance[min(by_distance)] if by_distance else []
    return nearest if len(nearest) == 1 else []


def _was_redated(owner: _Candidate, result: Measured) -> bool:
    """The model that was seen to be the result's is now the younger, as after a copy over it."""
    time = result.started_at or result.written_at
    was_seen = any(each.was_seen for each in result.earlier[owner.known.run.run_id])
    is_younger = time is not None and owner.saving.earliest > time
    return was_seen and is_younger and not _began_later(owner.known, result)


def _began_later(known: KnownRun, result: Measured) -> bool:
    """By the clocks in their files, the run began after the evaluation did."""
    ours, theirs = known.started_at, result.started_at
    return bool(ours and theirs and ours > theirs + COPY_SECONDS)


def _original(path: ModelPath, copies: list[_Candidate]) -> _Candidate:
    """The copy whose own folder is called most like the path; else the longest, and the first."""

    def rank(each: _Candidate) -> tuple[bool, int, int, str, str]:
        known, run = each.known, each.known.run
        shared = shared_ending(parts_of(run.run_dir), parts_of(path.folder))
        steps = known.last_step or 0
        return bool(run.forgotten_at), -shared, -steps, run.first_ingested_at, run.name

    return min(copies, key=rank)


def _was_saved_later(candidate: _Candidate, fit: Fit, result: Measured) -> bool:
    """The model is younger than the result, and no copying of files can explain that."""
    (known, saving), started_at, written_at = candidate, result.started_at, result.written_at
    if _began_later(known, result):
        return True
    if not (written_at and result.file) or known.has_times_of_a_copy:
        return False
    is_a_copy = started_at and written_at > started_at + _LONGEST_EVALUATION_SECONDS
    # A run that was copied here on its own has the time of that copy on all its files.
    times, file = known.file_times(), parts_of(result.file)
    has_times_of_training = bool(times) and max(times) - min(times) > COPY_SECONDS
    lies_in_the_run = any(file[: len(place)] == place for place in known.places)
    is_where_it_trained = fit.is_exact and not known.former_dirs
    are_comparable = lies_in_the_run or is_where_it_trained or has_times_of_training
    return are_comparable and not is_a_copy and saving.earliest > written_at + COPY_SECONDS


def _in_the_folder_at(time: float | None, candidates: list[_Candidate]) -> list[_Candidate]:
    """The one whose model lay in a reused folder at that time; none if the times leave doubt.

    Say that two runs saved `checkpoint-500` at 9:00 and at 14:00. A result from 11:00 is the
    first's, and one from 15:00 the second's.
    """
    savings = {each.saving for each in candidates}
    if len(savings) == 1 and candidates[0].saving.model_dir:  # Forks share this checkpoint.
        return [min(candidates, key=lambda each: each.known.run.run_id)]
    if time is None:
        return []
    # A checkpoint that still lies there has not been written over by any that went unseen.
    kept = [each for each in candidates if each.saving.model_dir in each.known.present_dirs]
    if len(kept) == 1 and kept[0].saving.latest <= time:
        return kept
    # Two states that were seen at one path came one after the other, however close their times.
    margin = 0 if all(saving.model_dir for saving in savings) else COPY_SECONDS
    begun = [each for each in candidates if each.saving.earliest <= time + margin]
    last = max(begun, key=lambda each: each.saving.latest, default=None)
    if last is None or last.saving.latest > time:
        return []
    others = [each.saving for each in begun if each is not last]
    # The later run may never have saved at that step, whereas an earlier one was seen to.
    if not last.saving.model_dir and any(each.model_dir for each in others):
        return []
    return [last] if all(each.latest + margin < last.saving.earliest for each in others) else []


def _attached(known: KnownRun, step: int | None, model_dir: str | None) -> Attachment:
    if known.run.forgotten_at:
        return Attachment(
            "forgotten", detail="Its run is forgotten.", forgotten_id=known.run.run_id
        )
    return Attachment("attached", known.run.run_id, step, model_dir)


def _unmatched(detail: str) -> Attachment:
    return Attachment("unmatched", detail=detail)


def _ambiguous(runs: list[KnownRun]) -> Attachment:
    return Attachment("ambiguous", detail=f"It fits {_listed(runs)} alike.")


def _listed(runs: list[KnownRun]) -> str:
    if len(runs) > _RUNS_TO_NAME:
        return f"{len(runs)} runs" if len(runs) <= MAX_RIVALS else f"over {MAX_RIVALS} runs"
    return " and ".join(sorted(known.run.name or known.run.run_id for known in runs))
