"""Panels in characters. plotext draws the lines, and is given no text but the ticks."""

from collections.abc import Sequence
from itertools import groupby

import plotext
from rich.console import Console, Group, RenderableType
from rich.text import Text

from warehouse.views.axis import Axis
from warehouse.views.panels import Panel, Trace
from warehouse.views.text import brief

# Of the 256 colours, those that show on both a dark and a light background.
_HUES = (33, 208, 35, 170, 37, 136, 99, 204, 106, 244, 75, 173, 71, 133, 30, 178, 61, 131, 64, 240)
_RED = 196
_SYMBOLS = "•o+#x=%@~^abcdefghij"
BEST, NON_FINITE = "◆", "✗"
_LEAST_HEIGHT = 10


def render(content: RenderableType, width: int, *, color: bool) -> str:
    console = Console(
        width=max(width, 20),
        color_system="256" if color else None,
        force_terminal=color,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    with console.capture() as capture:
        console.print(content)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def draw_panels(panels: Sequence[Panel], width: int, height: int, *, color: bool) -> str:
    captions = sum(len(panel.traces) + 2 for panel in panels)
    each = min(max((height - captions) // len(panels), _LEAST_HEIGHT), 24)
    parts: list[RenderableType] = []
    for panel in panels:
        about = [*filter(None, [panel.run_name]), f"by {panel.x}", *panel.remarks]
        parts += [
            Text(),
            Text.assemble((panel.title, "bold"), (f"  {', '.join(about)}", "dim")),
            draw(panel, width, each, color=color),
            *(_caption(panel, trace, color=color) for trace in panel.traces),
        ]
    return render(Group(*parts[1:]), width, color=color)


def key(panel: Panel, trace: Trace, *, color: bool) -> Text:
    """The trace's label, after a sample of its line."""
    sample = _symbol(panel, trace, color=color) or "━"
    return Text.assemble((sample * 2, f"color({_HUES[trace.hue]})"), " ", trace.label)


def draw(panel: Panel, width: int, height: int, *, color: bool) -> Text:
    lines = [trace.curve.line(smoothed=True) for trace in panel.traces]
    if panel.log:
        lines = [[(x, y if y and y > 0 else None) for x, y in line] for line in lines]
    bests = [(trace, best) for trace in panel.traces if (best := panel.best(trace))]
    xs = [x for line in lines for x, _ in line] + [best.x or 0 for _, best in bests]
    ys = [y for line in lines for _, y in line if y is not None] + [best.value for _, best in bests]
    across, up = Axis([0, *xs], whole=panel.x == "step"), Axis(ys, log=panel.log)

    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(max(width, 20), height)
    figure.theme("colorless")

    def mark(points: list[tuple[float, float]], symbol: str, hue: int, *, joined: bool) -> None:
        marker = plotext.marker(symbol, plotext.pixel(hue))
        signal = figure.signal(
            [across.place(x) for x, _ in points], [y for _, y in points], marker=marker
        )
        figure.draw(signal.lines(joined))

    for trace, line in zip(panel.traces, lines, strict=True):
        symbol = _symbol(panel, trace, color=color) or "braille"
        for _, stretch in groupby(line, lambda point: point[1] is None):
            if points := [(x, up.place(y)) for x, y in stretch if y is not None]:
                lone = len(points) == 1 and symbol == "braille"
                mark(points, "•" if lone else symbol, _HUES[trace.hue], joined=True)
    for trace in panel.traces:
        if broken := trace.curve.non_finite_xs():
            hue = _RED if len(panel.traces) == 1 else _HUES[trace.hue]
            mark([(x, 1.0) for x in broken], NON_FINITE, hue, joined=False)
    for trace, best in bests:
        mark([(best.x or 0, up.place(best.value))], BEST, _HUES[trace.hue], joined=False)

    for name, ticks in (
        ("x", across.ticks(max(width // 11, 3))),
        ("y", up.ticks(max(height // 2, 3)) if ys else ([], [])),
    ):
        figure.ruler(name).lim(0, 1)
        figure.ruler(name).ticks(*ticks)
    text = Text.from_ansi(figure.build().string(colorless=not color).rstrip("\n"), no_wrap=True)
    figure.clear()
    return text


def _symbol(panel: Panel, trace: Trace, *, color: bool) -> str | None:
    """Without colour, only their symbols tell lines apart."""
    if color or len(panel.traces) == 1 or (panel.run_name and trace is panel.traces[0]):
        return None
    return _SYMBOLS[0 if panel.run_name else trace.hue]


def _caption(panel: Panel, trace: Trace, *, color: bool) -> Text:
    caption = key(panel, trace, color=color)
    if best := trace.curve.best:
        kind = "best (smoothed)" if best.is_smoothed else "best"
        caption.append(f"  {BEST} {kind} {brief(best.value)} at step {best.step:,}", "dim")
    if trace.curve.non_finite:
        caption.append(f"  {NON_FINITE} {trace.curve.non_finite:,} not finite", "red")
    return caption
