"""A run's story, laid out for one screen."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from warehouse.query.metric_hints import how_to_direct
from warehouse.views.forecasts import VERY_UNLIKELY, forecast_of
from warehouse.views.panels import arrange
from warehouse.views.story import Row, Story
from warehouse.views.terminal_plot import BAND, BEST, ESTIMATE, NON_FINITE, draw, key, render
from warehouse.views.text import brief, counted, duration, plain, size, span, when

_STYLES = {"failed": "red", "warning": "yellow", "ok": "green", "regressed": "yellow"}
_MAX_METRICS = 5
_MAX_CHECKPOINTS = 4
_MAX_AFTER_TRAINING = 6
_MAX_SCORES = 6
_LABEL_WIDTH = 8
_LOWEST_PLOT, _TALLEST_PLOT = 7, 14


def tell_story(story: Story, width: int, height: int, *, color: bool) -> str:
    facts = Table.grid(padding=(0, 1))
    facts.add_column(style="dim", width=_LABEL_WIDTH)
    facts.add_column(overflow="fold")
    for label, lines in _facts(story, width - _LABEL_WIDTH - 1):
        if lines:
            facts.add_row(label, Text("\n").join(lines))
    parts: list[RenderableType] = [Text(plain(story.summary["run_name"]), "bold"), facts]
    if story.metrics:
        parts += [Text(), _metrics(story)]
    if notes := " ".join(_notes(story)):
        parts.append(Text(notes, "dim"))
    told = render(Group(*parts), width, color=color)
    if not story.curves:
        return told
    room = height - len(told.splitlines()) - 1
    curves = _curves(story, width, min(max(room, _LOWEST_PLOT), _TALLEST_PLOT), color=color)
    return f"{told}\n{render(curves, width, color=color)}"


def _facts(story: Story, width: int) -> Iterator[tuple[str, list[Text]]]:
    run = story.summary
    yield "Status", [Text("; ".join([_status(run), *_time_left(story.forecasts), *_history(run)]))]
    verdict = Text(run["verdict"], f"bold {_STYLES.get(run['verdict'], '')}")
    if run["verdict"] == "unknown":
        verdict.append(": too little was logged to judge", "not bold")
    findings = [_finding(row) for row in story.findings]
    if run["main_finding"] and findings:
        yield "Verdict", [Text.assemble(verdict, ", ", findings[0]), *findings[1:]]
    else:
        yield "Verdict", [verdict, *findings]
    if story.forecasts:
        yield "Estimate", [_estimate(story.forecasts)]
    if story.outlook and story.outlook["outlook"]:
        yield "Outlook", [_outlook(story.outlook)]
    if run["tracker_id"]:
        yield "Tracker", [Text(plain(f"{run['tracker']}, id {run['tracker_id']}"))]
    if run["duplicate_name"]:
        yield "Copy of", [Text(plain(run["duplicate_name"]))]
    if run["parent_name"]:
        step = "" if run["parent_step"] is None else f" at step {run['parent_step']:,}"
        yield "Parent", [Text(plain(run["parent_name"]) + step)]
    if run["note"]:
        yield "Note", [Text(plain(run["note"]))]
    labels = [plain(f"{name}={value}") for name, value in story.labels.items() if name != "note"]
    yield "Labels", _flowed(labels, width)
    if run["base_model"]:
        yield "Model", [Text(plain(run["base_model"]))]
    if run["objective"] not in (None, "supervised"):
        yield "Trainer", _flowed([run["objective"], *map(_signal, story.signals)], width)
    measured = [
        f"{plain(row['log_key'])}={brief(row['final_value'])}" for row in story.after_training
    ]
    if more := measured[_MAX_AFTER_TRAINING:]:
        measured[_MAX_AFTER_TRAINING:] = [f"and {len(more):,} more"]
    if measured:
        yield "Results", _flowed([*measured, "(after training)"], width)
    yield "Scores", _scores(story.scores)
    settings = [plain(f"{name}={value}") for name, value in story.settings.items()]
    yield "Settings", _flowed(settings, width)
    yield "Keep", _checkpoints(story.checkpoints)


def _scores(scores: list[Row]) -> list[Text]:
    lines = [
        Text.assemble(f"{plain(row['log_key'])}={brief(row['value'])}", (_about_score(row), "dim"))
        for row in scores[:_MAX_SCORES]
    ]
    if more := len(scores) - len(lines):
        lines.append(Text(f"and {more:,} more; see `warehouse query benchmarks`", "dim"))
    return lines


def _about_score(row: Row) -> str:
    text = "" if row["std_error"] is None else f" ± {brief(row['std_error'], 2)}"
    text += ", final model" if row["step"] is None else f" at step {row['step']:,}"
    if row["change"] is not None:
        text += f", {row['change']:+.3g} from {plain(row['base'])}"
        text += ", within the error" if row["is_within_error"] else ""
    return text


def _finding(row: Row) -> Text:
    place = when(row["first_step"], row["last_step"])
    name = (row["finding"], _STYLES.get(row["severity"], ""))
    return Text.assemble(name, f" {place}".rstrip(), ": ", plain(row["evidence"]))


def _status(run: Row) -> str:
    text = str(run["status"]).replace("_", " ")
    if run["global_step"] is not None:
        text += f" {'after' if run['log_is_cut_short'] else 'at'} step {run['global_step']:,}"
        text += f" of {run['max_steps']:,}" if run["max_steps"] else ""
    if run["epoch"] is not None:
        text += f", epoch {brief(run['epoch'], 3)}"
    if run["wall_hours"] and run["hours_basis"] == "measured":
        text += f", after {duration(run['wall_hours'])}"
    elif run["est_hours"]:
        text += f", about {duration(run['est_hours'])}"
    elif run["hours_unknown_because"]:
        text += f"; hours unknown, as {run['hours_unknown_because']}"
    return text


def _estimate(forecasts: list[Row]) -> Text:
    """The estimated end of the first series that has one, or else why the first has none."""
    for row in forecasts:
        if ahead := forecast_of(row):
            return Text(f"{plain(row['log_key'])} ends near {ahead.text()}")
    return Text(f"none: {forecasts[0]['unknown_because']}", "dim")


def _time_left(forecasts: list[Row]) -> list[str]:
    hours = forecasts[0]["est_hours_left"] if forecasts else None
    return [] if hours is None else [f"about {duration(hours)} of training left"]


def _outlook(row: Row) -> Text:
    rival = f"{plain(row['rival_run_name'])} ({plain(row['log_key'])} {brief(row['rival_value'])})"
    if row["outlook"] == VERY_UNLIKELY:
        return Text.assemble((VERY_UNLIKELY, "yellow"), f" to beat {rival}")
    return Text(f"the run to beat is {rival}: {row['outlook']}")


def _history(run: Row) -> list[str]:
    """When the run began, how often it was resumed, and when it last wrote, as far as known."""
    told = [f"started {run['started_at']:%Y-%m-%d %H:%M} UTC"] if run["started_at"] else []
    if run["resumes"]:
        told.append(counted(run["resumes"], "resume"))
    if run["status"] == "unfinished" and run["last_heard_at"]:
        silence = datetime.now(UTC) - run["last_heard_at"].replace(tzinfo=UTC)
        told.append(f"last heard from {span(max(silence.total_seconds(), 0))} ago")
    return [", ".join(told)] if told else []


def _signal(row: Row) -> str:
    """A signal's level in the first and the last fifth of the run."""
    if row["signal"] in ("groups with no spread", "truncated completions"):
        return f"{row['signal']} {row['early_value']:.0%} → {row['late_value']:.0%}"
    return f"{row['signal']} {brief(row['early_value'], 3)} → {brief(row['late_value'], 3)}"


def _flowed(items: list[str], width: int) -> list[Text]:
    lines: list[str] = []
    for item in items:
        if lines and cell_len(f"{lines[-1]}  {item}") <= width:
            lines[-1] += f"  {item}"
        else:
            lines.append(item)
    return [Text(line) for line in lines]


def _checkpoints(checkpoints: list[Row]) -> list[Text]:
    if not checkpoints:
        return [Text("no checkpoint folder was found", "dim")]
    kept = [row for row in checkpoints if row["advice"] != "reclaimable"]
    spare = [row for row in checkpoints if row["advice"] == "reclaimable"]
    lines = [
        Text.assemble(plain(row["path"].rsplit("/", 1)[-1]), (f"  {plain(row['reason'])}", "dim"))
        for row in kept[-_MAX_CHECKPOINTS:]
    ]
    if len(kept) > _MAX_CHECKPOINTS:
        more = len(kept) - _MAX_CHECKPOINTS
        lines.append(Text(f"and {more:,} more; see `warehouse query checkpoints`", "dim"))
    if spare:
        sizes = [row["bytes"] for row in spare]
        freed = "" if None in sizes else f", freeing {size(sum(sizes))}"
        lines.append(Text(f"{counted(len(spare), 'other')} could go{freed}", "dim"))
    return lines


def _metrics(story: Story) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 1))
    table.add_column("metric", overflow="fold")
    for heading in ("best @ step", "final @ step", "gap", "converged"):
        table.add_column(heading, justify="right", overflow="fold")
    table.add_column("state", overflow="fold")
    for row in story.metrics[:_MAX_METRICS]:
        name = f"{plain(row['log_key'])} {'↑' if row['higher_is_better'] else '↓'}"
        gap = "" if row["gap"] is None else brief(row["gap"])
        table.add_row(
            Text(name + "~" * (row["source"] == "train"), "bold" if row["is_primary"] else ""),
            _at(row["best_value"], row["best_step"]),
            _at(row["final_value"], row["final_step"]),
            f"{brief(row['gap_pct'], 2)}%" if row["gap_pct"] else gap,
            "" if row["converged_step"] is None else str(row["converged_step"]),
            Text(row["state"].replace("_", " "), _STYLES.get(row["state"], "")),
        )
    return table


def _notes(story: Story) -> Iterator[str]:
    run, shown = story.summary, story.metrics[:_MAX_METRICS]
    if run["primary_metric"]:
        guess = ", which is a guess" if run["primary_is_guess"] else ""
        yield f"Judged by {plain(run['primary_metric'])}{guess}."
    wanted = story.labels.get("metric")
    chosen = (run["primary_metric"], run["after_training_metric"])
    is_judged_by_score = any(row["log_key"] == run["primary_metric"] for row in story.scores)
    if wanted and not is_judged_by_score and {wanted, f"eval_{wanted}"}.isdisjoint(chosen):
        yield f"The label metric={plain(wanted)} names nothing that it can be judged by."
    if shown and run["status"] == "unfinished":
        yield "Final is the latest so far."
    elif run["log_is_cut_short"]:
        yield "Its final model shows that it ended, but its log stops at its last checkpoint."
    elif steps := run["steps_after_final"]:
        yield f"{counted(steps, 'step')} came after the last eval."
    if any(row["source"] == "train" for row in shown):
        yield "~ means smoothed."
    if run["convergence_state"] in ("plateaued", "regressed") and (share := run["wasted_share"]):
        yield f"{brief(share * 100, 3)}% of the steps came after it converged."
    if more := len(story.metrics) - len(shown):
        yield f"{more:,} more in `warehouse query convergence -p metric=all`."
    if story.undirected:
        yield plain(how_to_direct(story.undirected[0]))


def _at(value: float | None, step: int | None) -> str:
    return "" if value is None else f"{brief(value)} @ {step}"


def _curves(story: Story, width: int, height: int, *, color: bool) -> RenderableType:
    panels = arrange(story.curves, [story.summary["run_name"]])
    beside = len(panels) if width >= 36 * len(panels) else 1
    each = (width - 2 * (beside - 1)) // beside
    first_with_forecast = next((panel for panel in panels if panel.forecasts()), None)
    cells = []
    for panel in panels:
        title = Text("  ").join(key(panel, hue, color=color) for hue in panel.legend)
        if broken := sum(trace.curve.non_finite for trace in panel.traces):
            title.append(f"  {NON_FINITE} {broken:,} not finite", "red")
        elif panel.bests():
            title.append(f"  {BEST} best", "dim")
        # There is seldom room to explain the marks of a forecast under each panel.
        if panel is first_with_forecast:
            title.append(f"  {ESTIMATE}{BAND} estimate", "dim")
        cells.append(Group(draw(panel, each, height, color=color), title))
    if beside == 1:
        return Group(*cells)
    grid = Table.grid(padding=(0, 2))
    for _ in cells:
        grid.add_column(width=each, overflow="fold")
    grid.add_row(*cells)
    return grid
