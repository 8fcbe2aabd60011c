"""Curves grouped for drawing, whatever draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warehouse.views.curves import Best, Curve
from warehouse.views.text import plain


class Trace(NamedTuple):
    label: str
    #: Which colour; a run has the same in every panel.
    hue: int
    curve: Curve


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Trace]
    #: The run, where the whole plot is of one.
    run_name: str | None
    x: str
    smooth: int
    log: bool

    def best(self, trace: Trace) -> Best | None:
        """The best point, if it has a place on these axes."""
        best = trace.curve.best
        return best if best and best.x is not None and (best.value > 0 or not self.log) else None

    @property
    def remarks(self) -> list[str]:
        keys = {trace.curve.log_key for trace in self.traces if trace.curve.is_smoothed}
        means = [plain(f"{key} as the mean of {self.smooth} points") for key in sorted(keys)]
        return ["log scale"] * self.log + means


def arrange(
    curves: Sequence[Curve],
    run_names: Sequence[str],
    *,
    x: str = "step",
    smooth: int = 1,
    log: bool = False,
) -> list[Panel]:
    """A panel for each metric. A lone run's train and eval loss share one."""
    alone = len(run_names) == 1
    groups: dict[str, list[Curve]] = {}
    for curve in curves:
        home = "loss" if alone and curve.log_key == "eval_loss" else curve.log_key
        groups.setdefault(home, []).append(curve)

    panels = []
    for group in groups.values():
        if alone:
            # The eval loss has few points, and is drawn last so that they show.
            group.sort(key=lambda curve: curve.log_key != "loss")
            traces = [Trace(plain(c.log_key), int(c.log_key == "eval_loss"), c) for c in group]
        else:
            traces = [Trace(plain(c.run_name), run_names.index(c.run_name), c) for c in group]
        title = plain(" and ".join(dict.fromkeys(curve.log_key for curve in group)))
        panels.append(Panel(title, traces, plain(run_names[0]) if alone else None, x, smooth, log))
    return panels
