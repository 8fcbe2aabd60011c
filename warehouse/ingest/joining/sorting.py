"""Sorting the launches of related folders into trainings, one kind of log after the other."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from warehouse.ingest.evidence import tokens_of
from warehouse.ingest.joining.claims import Fit, claim, fit_of, is_displaced
from warehouse.ingest.joining.piece import Piece, without_copies
from warehouse.ingest.joining.placing import at_steps
from warehouse.ingest.joining.resumes import chains_of, owner_of
from warehouse.ingest.joining.training import Chain, Training
from warehouse.ingest.joining.writers import by_process
from warehouse.logs.names import Kind


class Doubt(NamedTuple):
    """Launches that may or may not belong to one of these trainings."""

    chain: Chain
    trainings: list[Training]
    #: False where it shares too little to tell; True where it is not the only one that fits.
    is_tied: bool
    #: Whether it shares any loss with them.
    shares_a_loss: bool = True


@dataclass
class Sorter:
    #: Those with a state; and then, as they are found, those without.
    trainings: list[Training]
    #: The run folders directly in a folder, which its logs are compared with however little fits.
    folders_in: Callable[[str], Collection[str]]
    #: The training that a launch stays with because its state's rows are not there to compare.
    kept_with: Callable[[Piece], Training | None]
    #: Whether launches in doubt must stay the run of their own that they are.
    must_stay: Callable[[Doubt], bool]
    doubts: list[Doubt] = field(default_factory=list)

    def sort(self, pieces: Iterable[Piece]) -> None:
        by_kind: dict[Kind, dict[str, list[Piece]]] = {kind: defaultdict(list) for kind in Kind}
        for piece in pieces:
            by_kind[piece.file.kind][piece.run_dir].append(piece)
        for kind, by_folder in by_kind.items():
            distinct = map(without_copies, by_folder.values())
            if by_folder:
                self._sort_kind(
                    kind, [*map(by_process, distinct)] if _is_events(kind) else [*distinct]
                )

    def _sort_kind(self, kind: Kind, folders: list[list[Piece]]) -> None:
        pieces = [piece for folder in folders for piece in folder]
        near, far = self._candidates(pieces)

        def candidates(chain: Chain) -> list[Training]:
            elsewhere = (training for piece in chain for training in far(piece))
            return list(dict.fromkeys([*near[chain[0].run_dir], *elsewhere]))

        # Each launch is tried alone first, so that states help to tell which resumed which.
        owners = {piece: training for piece in pieces if (training := self.kept_with(piece))}
        alone: dict[Chain, list[Training]] = {
            (p,): candidates((p,)) for p in pieces if p not in owners
        }
        now_placed = {}
        for fit in claim(alone, {}).certain:
            now_placed[fit.given[0]] = fit.chain[0]
            owners[fit.chain[0]] = fit.training

        held: dict[Training, list[Piece]] = defaultdict(list)
        unowned: list[Chain] = []
        for folder in folders:
            in_order = sorted((now_placed.get(p, p) for p in folder), key=lambda piece: piece.order)
            for chain in reversed(list(chains_of(in_order, owners))):
                if owner := owner_of(chain, owners):
                    held[owner] += chain
                else:
                    unowned.append(tuple(chain))

        claims = claim({chain: candidates(chain) for chain in unowned}, held)
        for fit in claims.certain:
            held[fit.training] += fit.chain
        joined = {fit.given for fit in claims.certain}
        for chain in sorted(set(unowned) - joined, key=lambda chain: chain[0].order):
            if chain in claims.tied:
                self._settle(chain, Doubt(chain, claims.tied[chain], is_tied=True), held)
            elif kind == Kind.RESULTS:
                self._settle_results(chain, near[chain[0].run_dir], held)
            else:
                self._settle(chain, _weak_doubt(chain, near[chain[0].run_dir], held), held)
        for training, own in held.items():
            training.take(kind, own)

    def _candidates(
        self, pieces: Sequence[Piece]
    ) -> tuple[Mapping[str, list[Training]], Callable[[Piece], list[Training]]]:
        """The trainings near each folder, and a way to find those that share a piece's tokens."""
        by_folder: dict[str, list[Training]] = defaultdict(list)
        for training in self.trainings:
            by_folder[training.run_dir].append(training)
        near = {
            run_dir: [t for d in (run_dir, *self.folders_in(run_dir)) for t in by_folder.get(d, ())]
            for run_dir in {piece.run_dir for piece in pieces}
        }
        if len(by_folder.keys() | near.keys()) == 1:
            return near, lambda _: []
        probes = np.array([probe for piece in pieces for probe in piece.probes], np.int64)
        holders: dict[int, list[Training]] = defaultdict(list)
        for training in self.trainings:
            for token in np.intersect1d(tokens_of(training.telling), probes).tolist():
                holders[token].append(training)
        return near, lambda piece: [t for probe in sorted(piece.probes) for t in holders[probe]]

    def _settle(self, chain: Chain, doubt: Doubt | None, held: dict[Training, list[Piece]]) -> None:
        """Launches that joined nothing are a training of their own, unless that is in doubt."""
        if doubt and not self.must_stay(doubt):
            self.doubts.append(doubt)
            return
        self.trainings.append(Training(chain[0].run_dir))
        held[self.trainings[-1]] += chain

    def _settle_results(
        self, chain: Chain, near: list[Training], held: dict[Training, list[Piece]]
    ) -> None:
        """Like any sidecar, results go to their folder's only run, if that has ended as they say."""
        [results] = chain
        has_summary = "train_loss" in results.telling
        beside = [
            training
            for training in near
            if training.run_dir == results.run_dir
            if not (has_summary and "train_loss" in training.telling)
        ]
        if len(beside) == 1 and beside[0].has_ended and results.file.is_present:
            steps = np.full(len(results.launch.log), beside[0].last_step)
            held[beside[0]].append(at_steps(results, steps))
        else:
            doubt = Doubt(chain, beside, is_tied=False, shares_a_loss=False)
            self._settle(chain, doubt if beside else None, held)


def _is_events(kind: Kind) -> bool:
    return kind == Kind.TENSORBOARD


def _weak_doubt(
    chain: Chain, near: list[Training], held: Mapping[Training, list[Piece]]
) -> Doubt | None:
    """The doubt about launches that nothing speaks against, and too little for."""
    fits = [fit_of(chain, t) for t in near if not is_displaced(chain, held.get(t, ()))]
    possible = [fit for fit in fits if _could_be(fit)]
    if not possible:
        return None
    shares_a_loss = any(fit.agreement.shared for fit in possible)
    return Doubt(chain, [fit.training for fit in possible], False, shares_a_loss)


def _could_be(fit: Fit) -> bool:
    if fit.agreement.conflict < math.inf or fit.agreement.is_convincing:
        return False
    first, end = fit.chain[0], fit.training.last_step
    reach = 0 if math.isnan(first.interval) else first.interval
    begins_where_it_ends = first.has_steps and end > 0 and 0 <= first.first - end <= reach
    return fit.agreement.shared > 0 or begins_where_it_ends
