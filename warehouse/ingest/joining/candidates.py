"""The trainings that some launches are worth comparing with."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from warehouse.ingest.evidence import tokens_of
from warehouse.ingest.joining.piece import Piece
from warehouse.ingest.joining.training import Chain, Training


class Candidates:
    def __init__(
        self,
        trainings: Sequence[Training],
        pieces: Sequence[Piece],
        folders_in: Callable[[str], Collection[str]],
    ) -> None:
        by_folder: dict[str, list[Training]] = defaultdict(list)
        for training in trainings:
            by_folder[training.run_dir].append(training)
        #: For each folder with launches, the trainings in it and in the folders directly in it.
        self.near = {
            run_dir: [t for d in (run_dir, *folders_in(run_dir)) for t in by_folder.get(d, ())]
            for run_dir in {piece.run_dir for piece in pieces}
        }
        self._holders: dict[int, list[Training]] = defaultdict(list)
        if trainings and len(by_folder.keys() | self.near.keys()) > 1:
            probes = np.array([probe for piece in pieces for probe in piece.probes], np.int64)
            for training in trainings:
                for token in np.intersect1d(tokens_of(training.telling), probes).tolist():
                    self._holders[token].append(training)

    def of(self, chain: Chain) -> list[Training]:
        """Those near it, and those elsewhere that share a token with it."""
        probes = sorted(probe for piece in chain if self._holders for probe in piece.probes)
        elsewhere = (training for probe in probes for training in self._holders.get(probe, ()))
        return list(dict.fromkeys([*self.near[chain[0].run_dir], *elsewhere]))
