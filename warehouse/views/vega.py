"""Panels as Vega-Lite, and as the files that vl-convert makes of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warehouse.errors import UsageError, WarehouseError
from warehouse.views.files import replacing
from warehouse.views.panels import Panel
from warehouse.views.text import brief, script_json

_HUES = (
    *("#2f6fde", "#e8790c", "#1f9d61", "#b455c9", "#14a0b0", "#a5762a", "#6a5acd", "#e0568a"),
    *("#8a9a1b", "#6b7280", "#8ab4f8", "#f7b877", "#86d3a8", "#dba6e8", "#86d5de", "#d3b584"),
    *("#1e3a8a", "#9f1239", "#3f6212", "#111827"),
)
_CONFIG = {
    "font": "Inter, Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#eceef2",
        "domainColor": "#c5cad3",
        "tickColor": "#c5cad3",
        "labelColor": "#5b6472",
        "titleColor": "#5b6472",
        "titleFontWeight": "normal",
        "labelFontSize": 11,
    },
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#5b6472", "offset": 10},
    "legend": {"labelLimit": 700, "labelFontSize": 12, "orient": "bottom", "direction": "vertical"},
}
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Training curves</title>
<link rel="icon" href="data:,">
<div id="plot"></div>
<script>{library}</script>
<script>
vegaEmbed("#plot", {specification}, {{mode: "vega-lite", renderer: "svg", actions: false}});
</script>
</html>
"""


def specification(panels: Sequence[Panel]) -> dict[str, Any]:
    return {
        "vconcat": [_panel(panel, 380 if len(panels) == 1 else 250) for panel in panels],
        "resolve": {"scale": {"color": "independent"}},
        "spacing": 28,
        "padding": 18,
        "config": _CONFIG,
    }


def save(spec: dict[str, Any], path: Path) -> None:
    kind = path.suffix.lower()
    if kind not in (".png", ".svg", ".html"):
        raise UsageError(f"Cannot tell a format from {path.name}. End it in .png, .svg or .html.")
    try:
        import vl_convert
    except ImportError:
        raise WarehouseError(
            "Saving a plot needs the `plot` extra. Add it with: pip install vl-convert-python"
        ) from None
    with replacing(path) as draft:
        if kind == ".png":
            draft.write_bytes(vl_convert.vegalite_to_png(spec, scale=2))
        elif kind == ".svg":
            draft.write_text(vl_convert.vegalite_to_svg(spec), "utf-8")
        else:
            library = vl_convert.javascript_bundle()  # type: ignore[call-arg, unused-ignore]
            page = _PAGE.format(library=library, specification=script_json(spec))
            draft.write_text(page, "utf-8")


def _panel(panel: Panel, height: int) -> dict[str, Any]:
    # Names are values in the data, and never part of a field's name or of an expression.
    rows: dict[str, list[dict[str, Any]]] = {
        name: [] for name in ("faint", "line", "dots", "best", "broken")
    }
    labels = []
    for trace in panel.traces:
        curve, label = trace.curve, trace.label
        if curve.best:
            kind = "best (smoothed)" if curve.best.is_smoothed else "best"
            label += f"  ·  {kind} {brief(curve.best.value)} at step {curve.best.step:,}"
        if curve.non_finite:
            label += f"  ·  {curve.non_finite:,} not finite"
        labels.append(label)
        line = _rows(label, curve.line(smoothed=True), log=panel.log)
        rows["line"] += line
        rows["faint"] += _rows(label, curve.line(), log=panel.log) if curve.is_smoothed else []
        rows["dots"] += [row for row in line if len(line) <= 40 or _is_lone(row, line)]
        # Each run's crosses get a row of their own, in pixels from the top.
        top = 10 * len({row["series"] for row in rows["broken"]})
        rows["broken"] += [{"series": label, "x": x, "top": top} for x in curve.non_finite_xs()]
        if best := panel.best(trace):
            rows["best"].append({"series": label, "x": best.x, "y": best.value})

    x = {
        "field": "x",
        "type": "quantitative",
        "title": panel.x,
        "scale": {"nice": False, "zero": True},
        "axis": {
            "tickCount": 8,
            "grid": False,
            **({"tickMinStep": 1} if panel.x == "step" else {}),
        },
    }
    y = {
        "field": "y",
        "type": "quantitative",
        "title": None,
        "scale": {
            "type": "log" if panel.log else "linear",
            "zero": False,
            "nice": False,
            "padding": 12,
        },
        "axis": {"tickCount": 6, "labelExpr": "datum.label ? format(datum.value, '.6~g') : ''"},
    }
    color = {
        "field": "series",
        "type": "nominal",
        "title": None,
        "scale": {"domain": labels, "range": [_HUES[trace.hue] for trace in panel.traces]},
        "legend": {"symbolType": "stroke", "symbolOpacity": 1, "symbolStrokeWidth": 3},
    }
    tooltip = [
        {"field": "series"},
        {"field": "x", "title": panel.x},
        {"field": "y", "title": "value"},
    ]
    marks: dict[str, dict[str, Any]] = {
        "faint": {"type": "line", "strokeWidth": 1, "strokeJoin": "round", "opacity": 0.25},
        "line": {"type": "line", "strokeWidth": 1.6, "strokeJoin": "round"},
        "dots": {"type": "circle", "size": 22, "opacity": 1},
        "best": _symbol("diamond", size=170, stroke="white", strokeWidth=1.5),
        "broken": _symbol("cross", size=45, angle=45, y={"expr": "datum.top"}),
    }
    layers: list[dict[str, Any]] = [
        {
            "data": {"values": rows[name]},
            "mark": mark,
            "encoding": {"x": x, "color": color}
            | ({} if name == "broken" else {"y": y, "tooltip": tooltip})
            | ({"order": {"field": "n", "type": "quantitative"}} if mark["type"] == "line" else {}),
        }
        for name, mark in marks.items()
        if rows[name]
    ]
    about = [*filter(None, [panel.run_name]), *panel.remarks]
    about += ["diamonds mark the best"] * bool(rows["best"])
    about += ["crosses mark NaN or Infinity"] * bool(rows["broken"])
    return {
        "title": {"text": panel.title, "subtitle": "  ·  ".join(about), "limit": 760},
        "width": 720,
        "height": height,
        "layer": layers,
    }


def _rows(label: str, line: list[tuple[float, float | None]], *, log: bool) -> list[dict[str, Any]]:
    return [
        {"series": label, "n": n, "x": x, "y": None if log and (y or 0) <= 0 else y}
        for n, (x, y) in enumerate(line)
    ]


def _is_lone(row: dict[str, Any], line: list[dict[str, Any]]) -> bool:
    """A line does not show a point that has no neighbour."""
    near = line[max(row["n"] - 1, 0) : row["n"] + 2]
    return all(other is row or other["y"] is None for other in near)


def _symbol(shape: str, **style: object) -> dict[str, Any]:
    return {"type": "point", "shape": shape, "filled": True, "opacity": 1, **style}
