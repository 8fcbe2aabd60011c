"""Panels in characters. plotext draws the lines, and is given no text but the ticks."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import plotext
from rich.console import Console, Group, RenderableType
from rich.text import Text

from warehouse.views.axis import Axis
from warehouse.views.forecasts import Forecast
from warehouse.views.panels import Panel

# Of the 256 colours, those that show on both a dark and a light background.
_HUES = (33, 208, 35, 170, 37, 136, 99, 204, 106, 244, 75, 173, 71, 133, 30, 178, 61, 131, 64, 240)
_RED = 196
_SYMBOLS = "•o+#x=%@~^abcdefghij"
BEST, NON_FINITE = "◆", "✗"
_PARTIAL = "·"
ESTIMATE, BAND = "┄", "░"
_LEAST_HEIGHT = 10
#: The two lines of a plot's frame, and that of the labels below it.
_FRAME_LINES = 3
#: A panel's title, and the empty line above it.
_TITLE_LINES = 2


class _Stroke(NamedTuple):
    #: The x and y of each point. A y of None breaks the line.
    line: Sequence[tuple[float, float | None]]
    symbol: str
    hue: int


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
    legends = [
        [*(_caption(panel, hue, color=color) for hue in panel.legend), *_estimates(panel)]
        for panel in panels
    ]
    text_lines = sum(_TITLE_LINES + len(legend) for legend in legends)
    each = min(max((height - text_lines) // len(panels), _LEAST_HEIGHT), 24)
    parts: list[RenderableType] = []
    for panel, legend in zip(panels, legends, strict=True):
        about = [*panel.notes, f"by {panel.x}"]
        about += ["dotted where runs are missing"] * panel.has_partial_means
        parts += [
            Text(),
            Text.assemble((panel.title, "bold"), (f"  {', '.join(about)}", "dim")),
            draw(panel, width, each, color=color),
            *legend,
        ]
    return render(Group(*parts[1:]), width, color=color)


def key(panel: Panel, hue: int, *, color: bool) -> Text:
    """A label of the legend, after a sample of its line."""
    sample = _symbol(panel, hue, color=color) or "━"
    return Text.assemble((sample * 2, f"color({_HUES[hue]})"), " ", panel.legend[hue].label)


def draw(panel: Panel, width: int, height: int, *, color: bool) -> Text:
    strokes = [*_mean_strokes(panel, color=color), *_trace_strokes(panel, color=color)]
    bests = panel.bests()
    xs = [x for stroke in strokes for x, _ in stroke.line] + [best.x or 0 for _, best in bests]
    ys = [y for stroke in strokes for _, y in stroke.line if y is not None and panel.fits(y)]
    ys += [best.value for _, best in bests]
    forecasts = panel.forecasts()
    for _, ahead in forecasts:
        xs.append(ahead.target_step)
        ys += [ahead.start_value, ahead.est_low, ahead.est_high]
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

    # Bands come first and logged values last, so that no estimate hides what was measured.
    for trace, ahead in forecasts:
        mark(_band(ahead, up, rays=2 * height), BAND, _HUES[trace.hue], joined=True)
    estimates = [_Stroke(f.line_to(f.est_value), ESTIMATE, trace.hue) for trace, f in forecasts]
    for line, symbol, hue in [*estimates, *strokes]:
        for fits, stretch in groupby(line, lambda point: panel.fits(point[1])):
            if points := [(x, up.place(y)) for x, y in stretch if fits and y is not None]:
                lone = len(points) == 1 and symbol == "braille"
                mark(points, "•" if lone else symbol, _HUES[hue], joined=True)
    broken = [(trace.hue, trace.curve.non_finite_xs()) for trace in panel.traces]
    for hue, places in broken + [(mean.group_index, mean.broken_xs) for mean in panel.means]:
        if places:
            shade = _RED if len(panel.legend) == 1 else _HUES[hue]
            mark([(x, 1.0) for x in places], NON_FINITE, shade, joined=False)
    for hue, best in bests:
        mark([(best.x or 0, up.place(best.value))], BEST, _HUES[hue], joined=False)

    for name, ticks in (
        ("x", across.ticks(max(width // 11, 3))),
        ("y", _ticks_on_rows_of_their_own(up, height) if ys else ([], [])),
    ):
        figure.ruler(name).lim(0, 1)
        figure.ruler(name).ticks(*ticks)
    text = Text.from_ansi(figure.build().string(colorless=not color).rstrip("\n"), no_wrap=True)
    figure.clear()
    return text


def _ticks_on_rows_of_their_own(up: Axis, height: int) -> tuple[list[float], list[str]]:
    """Two labels on one row would be printed over each other, and read as a third number."""
    places, labels = up.ticks(max(height // 2, 4))
    rows = height - _FRAME_LINES
    row_to_row = 1 / max(rows - 1, 1)
    while any(above - below < row_to_row for below, above in pairwise(places)):
        places, labels = places[::2], labels[::2]
    return places, labels


def _band(forecast: Forecast, up: Axis, *, rays: int) -> list[tuple[float, float]]:
    """A path that fills the band, by going from its tip to each height of its far end and back."""
    tip = (forecast.start_step, up.place(forecast.start_value))
    low, high = up.place(forecast.est_low), up.place(forecast.est_high)
    ends = [(forecast.target_step, low + (high - low) * ray / rays) for ray in range(rays + 1)]
    return [point for end in ends for point in (tip, end)]


def _trace_strokes(panel: Panel, *, color: bool) -> Iterator[_Stroke]:
    for _, hue, curve in panel.traces:
        yield _Stroke(curve.line(smoothed=True), _symbol(panel, hue, color=color) or "braille", hue)


def _mean_strokes(panel: Panel, *, color: bool) -> Iterator[_Stroke]:
    """The edges of all bands come first, so that they hide no mean."""
    for mean in panel.means:
        yield _Stroke([(p.x, p.low) for p in mean.points], "braille", mean.group_index)
        yield _Stroke([(p.x, p.high) for p in mean.points], "braille", mean.group_index)
    for mean in panel.means:
        hue = mean.group_index
        yield _Stroke([(p.x, p.mean) for p in mean.points], _PARTIAL, hue)
        whole = [(p.x, p.mean if p.runs == mean.runs else None) for p in mean.points]
        yield _Stroke(whole, _symbol(panel, hue, color=color) or "braille", hue)


def _symbol(panel: Panel, hue: int, *, color: bool) -> str | None:
    """The character to draw with, or None for a fine line.

    Symbols tell lines apart where there is no colour, and a mean from its band.
    """
    if panel.means:
        return _SYMBOLS[0 if color else hue]
    if color or len(panel.legend) == 1 or (panel.run_name and hue == 0):
        return None
    return _SYMBOLS[0 if panel.run_name else hue]


def _estimates(panel: Panel) -> list[Text]:
    """The lines of the legend that say what is estimated, with the figures that it has."""
    lines = []
    for hue in dict.fromkeys(trace.hue for trace, _ in panel.forecasts()):
        entry = panel.legend[hue]
        figures = entry.estimate or "each run's estimated end, with its 80% interval"
        sample = (ESTIMATE + BAND, f"color({_HUES[hue]})")
        lines.append(Text.assemble(sample, " ", entry.label, (f"  {figures}", "dim")))
    return lines


def _caption(panel: Panel, hue: int, *, color: bool) -> Text:
    caption, entry = key(panel, hue, color=color), panel.legend[hue]
    if entry.size:
        caption.append(f"  {entry.size}", "dim")
    if entry.best:
        caption.append(f"  {BEST} {entry.best}", "dim")
    if entry.broken:
        caption.append(f"  {NON_FINITE} {entry.broken}", "red")
    return caption
