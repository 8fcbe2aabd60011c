"""The invariants that must hold after every ingest, judged against who really wrote each file."""

from datetime import UTC
from itertools import combinations
from pathlib import Path

import polars as pl
from runs.evidence import disagree, prove_one_training, why_two_trainings
from runs.launches import STATE
from runs.stored_runs import RUN_TABLES, rows_of, stored_runs
from runs.trainings import STEPS_PER_EPOCH, TRACED_KEYS, WARMUP_STEPS, mark

#: Their runs share a file, or have several, so the time of a file does not tell their launches.
_STORES_OF_RUNS = ("mlflow", "trackio")


class Broken(AssertionError):
    """An invariant does not hold."""

    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


class Judge:
    def __init__(self, disk, warehouse, trainings):
        self.disk, self.warehouse, self.trainings = disk, warehouse, trainings
        #: The last version of each record that an ingest was shown, and its path then, by key.
        self.shown, self.shown_at = {}, {}
        #: The keys of the records that an ingest has looked for, and found to be gone.
        self.seen_gone = set()
        #: For each label, and for the forgotten runs, the records that the run held at the time.
        self.labelled, self.forgotten = {}, []
        #: The keys of the logs that were forgotten while a state of their training was kept.
        self.forgotten_beside_a_state = set()
        #: The stored runs at the last check, with the records and values that each held.
        self.runs, self.records, self.marks = [], {}, {}
        self.ambiguous = set()
        #: The revision of each folder at the last check, and the rows of the runs in it.
        self.revised = {}
        self.ever_stored, self.ever_stored_settings = set(), set()

    def show(self, sources):
        for path, records in self.disk.files.items():
            if any(path.is_relative_to(source) for source in sources):
                for record in records:
                    self.shown[record.key], self.shown_at[record.key] = record, str(path)
        gone = (key for key, record in self.shown.items() if not self.disk.holds(record))
        self.seen_gone |= {
            k for k in gone if any(map(Path(self.shown_at[k]).is_relative_to, sources))
        }

    def runs_of_one_training(self):
        """The runs on which a label, or the choice to forget, has only one meaning."""
        return [r for r in self.runs if len({x.training for x in self.records[r.name]}) == 1]

    def note_label(self, run, label):
        self.labelled[label] = self.records[run.name]
        run.tables["labels"].append({"name": label, "value_text": "yes"})

    def note_forgotten(self, run):
        self.forgotten += self.records[run.name]
        self.labelled = {k: v for k, v in self.labelled.items() if k not in run.labels}
        self.runs.remove(run)
        kept = [r.training for x in self.runs for r in self.records[x.name] if r.kind == "state"]
        self.forgotten_beside_a_state |= {
            r.key for r in self.records[run.name] if r.is_log and r.training in kept
        }

    def check(self):
        self.runs = stored_runs(self.warehouse, (*RUN_TABLES, "log_files"))
        self.marks = {run.name: set(_marks_in(run)) for run in self.runs}
        self.records = {run.name: list(self._records_in(run)) for run in self.runs}
        files = rows_of(self.warehouse, "log_files")
        self.ambiguous = {row["path"] for row in files if row["status"] == "ambiguous"}
        for run in self.runs:
            self._check_files_are_of_one_training(run)
            self._check_rows_are_of_its_training(run)
            self._check_labels_are_of_its_training(run)
        self._check_nothing_stored_is_lost()
        self._check_all_that_was_shown_is_stored()
        self._check_forgotten_runs_stay_out()
        self._check_one_training_is_one_run()
        self._check_a_build_would_see_each_change()

    def _check_a_build_would_see_each_change(self):
        """A build redoes only the runs of the folders that have a new revision."""
        parts = sorted((self.warehouse.path / "internal/catalog").glob("*.parquet"))
        folders = (row for part in parts for row in pl.read_parquet(part.read_bytes()).to_dicts())
        now = {row["run_dir"]: (row["revision"], set()) for row in folders}
        others = ("labels", "log_files")
        for run in self.runs:
            rows = (row for name, own in run.tables.items() if name not in others for row in own)
            now[run.row["run_dir"]][1].update(map(str, (run.row, *rows)))
        for folder in now.keys() & self.revised.keys():
            if now[folder] != self.revised[folder] and now[folder][0] == self.revised[folder][0]:
                raise Broken("stale database", f"rows of {folder} changed, but not its revision")
        self.revised = now

    def _why_two(self, a, b):
        return why_two_trainings(a, b, self.disk, self.shown)

    def _records_in(self, run):
        """The records behind a run's state files and launches, found by the times of the files."""
        for row in run.tables["state_files"]:
            yield from self._written_at(row)
        for row in run.tables["log_files"]:
            # A card has a row in `launches` only where it is all that there is of its run.
            if row["kind"] == "model_card" and row["is_present"]:
                there = (x for key, x in self.shown.items() if self.shown_at[key] == row["path"])
                # None is there if the card has since been shown in another folder.
                yield from sorted(there, key=lambda record: record.launch.number)[-1:]
        for row in run.tables["launches"]:
            if row["source"] in _STORES_OF_RUNS:
                yield from self._logged_during(row)
                continue
            in_file = self._written_at(row)
            # A console without a bar may leave the first step unknown, so its place decides.
            place = row["place_in_log"] or 0
            if place >= len(in_file):
                raise Broken("invented launch", f"{run} has launch {place} of a file of {in_file}")
            record = self.shown[in_file[place].key]
            if row["end_reason"] != record.ending:
                found = f"{run} says {row['end_reason']} of {record}, not {record.ending}"
                raise Broken("wrong ending", found)
            yield record
        # These files are written once, at the end, and need not count as launches.
        for record in self.shown.values():
            summary = {m for m in record.marks if m[1] == "train_loss"}
            if record.kind in ("log_history", "results") and summary <= self.marks[run.name]:
                yield record

    def _written_at(self, row):
        return self.disk.written_at[round(row["modified_at"].replace(tzinfo=UTC).timestamp())]

    def _logged_during(self, row):
        """A store's launch is known by its id and dates. It may hold a resume that left no mark."""
        under_its_id = (row["source"], row["tracker_id"])
        ended_at = row["started_at"].replace(tzinfo=UTC).timestamp() + row["seconds"]
        own = [x for x in self.shown.values() if (x.kind, x.tracker_id) == under_its_id]
        begun = (record for record in own if record.launch.started < ended_at)
        for record in sorted(begun, key=lambda record: -record.launch.number):
            yield record
            if record.launch.start_step < row["first_step"]:
                return
        raise Broken("invented launch", f"none of {own} begins at step {row['first_step']}")

    def _held_alone(self, run):
        """A checkpoint that holds the start of two runs' histories is listed under both."""
        elsewhere = {x for name, held in self.records.items() if name != run.name for x in held}
        return [x for x in self.records[run.name] if x.kind != "state" or x not in elsewhere]

    def _check_files_are_of_one_training(self, run):
        for a, b in combinations(self._held_alone(run), 2):
            if reason := self._why_two(a, b):
                raise Broken("two trainings in one run", f"{run} holds {a} and {b}, but {reason}")

    def _check_rows_are_of_its_training(self, run):
        """A run has several trainings here only if the files cannot tell them apart."""
        records = self.records[run.name]
        # A file that was written over leaves its rows behind, but no trace among the run's files.
        overwritten = [
            other
            for other in self.shown.values()
            if not self.disk.holds(other)
            and not any(self._why_two(other, record) for record in records)
        ]
        trainings = {record.training for record in records + overwritten}
        if foreign := self.marks[run.name].difference(*(t.marks for t in trainings)):
            first = min(foreign, key=str)
            owners = [t for t in self.trainings if first in t.marks] or "no training at that step"
            raise Broken("foreign row", f"{run} of {records} holds {first}, logged by {owners}")
        allowed = {t.weight_decay for t in self.trainings if t.root in {t.root for t in trainings}}
        if foreign := run.weight_decays - allowed:
            owners = [t for t in self.trainings if t.weight_decay in foreign]
            raise Broken("foreign settings", f"{run} of {records} holds the settings of {owners}")

    def _check_labels_are_of_its_training(self, run):
        for label in run.labels:
            labelled = self.labelled.get(label, ())
            # A label goes with its state, which is sorted without what only a tracker knows.
            has_a_state = any(record.kind == "state" for record in labelled)
            for then in (x for x in labelled if not (has_a_state and x.tracker_id)):
                for now in self._held_alone(run):
                    # A rerun from one seed writes the same states again, and those keep the label.
                    if run.tables["state_files"] and now.training in then.training.twins:
                        continue
                    if reason := self._why_two(self.shown[then.key], now):
                        found = f"{label} was put on {then}, and {run} holds {now}, but {reason}"
                        raise Broken("foreign label", found)

    def may_be_forgotten(self, record):
        """Whether the record could be taken for part of a forgotten run."""
        forgotten = [self.shown[other.key] for other in self.forgotten]
        return any(not self._why_two(record, other) for other in forgotten)

    def _due(self, record):
        """The record's losses that belong in a curve: a resume or fork abandons later steps."""
        if not record.is_log:
            return {m for m in record.marks if m[1] in ("loss", "eval_loss")}
        kin = [t for t in self.trainings if t.root is record.training.root]
        later = [x for t in kin for x in t.launches if x.number > record.launch.number]
        # Another training's resume is in the same run only where the files cannot tell them apart.
        runs = [records for records in self.records.values() if record in records]
        later += [
            other.launch
            for records in runs
            for other in records
            if other.is_log and other.launch.resume and other.training not in kin
        ]
        last = min((launch.start_step for launch in later), default=record.last_step)
        return {m for m in record.marks if m[1] in ("loss", "eval_loss") and m[0] <= last}

    def _check_nothing_stored_is_lost(self):
        stored = set().union(*self.marks.values())
        settings = set().union(*(run.weight_decays for run in self.runs))
        labels = {label for run in self.runs for label in run.labels}
        for label, records in self.labelled.items():
            if label not in labels and not any(map(self.may_be_forgotten, records)):
                raise Broken("lost label", f"{label}, which was put on {records}, is on no run")
        for record in self.shown.values():
            # A log that has become ambiguous gives its rows again once the doubt is settled.
            # The warehouse cannot know that a file is gone until an ingest looks for it.
            is_waiting = self._is_in_doubt(record) and record.key not in self.seen_gone
            if self.may_be_forgotten(record) or is_waiting:
                continue
            if lost := self._due(record) & self.ever_stored - stored:
                raise Broken("lost row", f"{min(lost)} of {record} was stored, and is not now")
        for training in self.trainings:
            was_lost = training.weight_decay in self.ever_stored_settings - settings
            if was_lost and self._is_told_from_all_others(training):
                raise Broken("lost settings", f"those of {training} were stored, and are not now")
        self.ever_stored |= stored
        self.ever_stored_settings |= settings

    def _is_told_from_all_others(self, training):
        own = [record for record in self.shown.values() if record.training is training]
        others = [record for record in self.shown.values() if record.training is not training]
        return (
            bool(own)
            and not any(map(self.may_be_forgotten, own))
            and all(self._why_two(a, b) for a in own if a.has_settings for b in others)
        )

    def _check_all_that_was_shown_is_stored(self):
        for record in self.shown.values():
            if self.may_be_forgotten(record) or self._is_in_doubt(record):
                continue
            due = self._due(record)
            if due and not any(due <= marks for marks in self.marks.values()):
                raise Broken("missing rows", f"no run holds all the losses of {record}")

    def _is_in_doubt(self, record):
        """A log may add nothing if it is reported as ambiguous, and no state proves whose it is."""
        return self.shown_at[record.key] in self.ambiguous and not self._must_join_a_state(record)

    def _check_forgotten_runs_stay_out(self):
        for run in self.runs:
            has_state = any(record.kind == "state" for record in self.records[run.name])
            for record in self.records[run.name]:
                if has_state and record.key in self.forgotten_beside_a_state:
                    continue
                for then in self.forgotten:
                    # Records that were apart from the forgotten run at the time may stay.
                    is_state = record.kind == then.kind == "state"
                    is_same = record.key == then.key or (
                        is_state and record.last_step > then.last_step
                    )
                    if is_same and self._must_be_one_run(record, then):
                        raise Broken("forgotten run is back", f"{run} holds {record}")

    def _check_one_training_is_one_run(self):
        runs_of = {}
        for run in self.runs:
            for record in self.records[run.name]:
                runs_of.setdefault(record, set()).add(run.name)
        for a, b in combinations(runs_of, 2):
            if not runs_of[a] & runs_of[b] and self._must_be_one_run(a, b):
                found = f"{a} is in {sorted(runs_of[a])}, and {b} in {sorted(runs_of[b])}"
                raise Broken("one training in two runs", found)

    def _must_be_one_run(self, a, b):
        return (
            prove_one_training(a, b)
            and self.has_one_folder(a.training)
            and not self._went_on_after_its_final_state(a.training)
            and not self._seems_contradicted(a)
            and not self._seems_contradicted(b)
        )

    def has_one_folder(self, training):
        """A history that went on in a second folder is in two runs, and a log may fit both."""
        kin = [other for other in self.trainings if other.root is training.root]
        return len({launch.folder for other in kin for launch in other.launches}) == 1

    def _went_on_after_its_final_state(self, training):
        """That state ends with a summary which the resume lacks, so it stays a run of its own."""
        own = (record for record in self.shown.values() if record.training is training)
        finals = (record for record in own if record.file_name in (STATE, "log_history.json"))
        return any(final.launch is not training.launches[-1] for final in finals)

    def _states_of(self, training):
        return [r for r in self.shown.values() if r.kind == "state" and r.training is training]

    def _must_join_a_state(self, log):
        return any(self._must_be_one_run(log, state) for state in self._states_of(log.training))

    def _seems_contradicted(self, log):
        """Whether a state speaks against the log, and no log proves that a resume explains it.

        A state does so with a step that the job died before, or with another value at some step.
        """
        states = self._states_of(log.training)
        # Within the warm-up, a log that just stops may be that of any trial which died silently.
        has_stopped = log.ending or log.last_step <= WARMUP_STEPS
        died_early = has_stopped and any(state.last_step > log.last_step for state in states)
        if not log.is_log or not (died_early or any(disagree(log, state) for state in states)):
            return False
        return not any(
            other.is_log
            and other.launch.number > log.launch.number
            and other.launch.start_step <= log.last_step
            and any(prove_one_training(other, state) for state in states)
            for other in self.shown.values()
        )


def _marks_in(run):
    values = [(row, key, row[key]) for row in run.tables["train_logs"] for key in TRACED_KEYS[:2]]
    for table in ("evals", "summaries"):
        values += [(row, row["log_key"], row["value"]) for row in run.tables[table]]
    for row, key, value in values:
        if key in TRACED_KEYS and value is not None:
            # Console output may leave the step unknown, but it always prints the epoch.
            step = row["step"] or round(row.get("epoch", 0) * STEPS_PER_EPOCH)
            yield mark(step, key, value)
