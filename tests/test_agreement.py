"""The same labels, copies, excluded runs and names give one answer in every command."""

import json
import re

import pytest
from given_runs import answer, build, evals, rounded, run, write_run


def trial(rate, seed, f1):
    return run(
        evals(loss=[3 + seed, 1 - f1 / 2], f1=[0.1, f1]),
        args={"learning_rate": rate, "seed": seed, "logging_steps": 10 * rate},
    )


RUNS = {
    **{f"exp/base-{n}": trial(1, n, f1) for n, f1 in enumerate((0.60, 0.61, 0.65), 1)},
    **{f"exp/new-{n}": trial(2, n, f1) for n, f1 in enumerate((0.70, 0.72, 0.77), 1)},
    "exp/new-3-copy": trial(2, 3, 0.77),
    "exp/new-leaked": trial(2, 4, 0.99),
    "elsewhere/other": trial(3, 5, 0.5),
}
#: Without the copy and the excluded run.
NEW_MEAN, BASE_MEAN = 0.73, 0.62
COUNTED = [f"exp/{side}-{n}" for side in ("new", "base") for n in (3, 2, 1)]
DIFFERENCES = ["data_version", "learning_rate"]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """The folder elsewhere/other was used twice."""
    folder = tmp_path_factory.mktemp("agreement")
    warehouse = build(folder, RUNS)
    write_run(folder / "archive/elsewhere/other", trial(4, 6, 0.55))
    warehouse.ingest(folder / "archive", build=False)
    labels = [f"{name},{'v2' if 'new' in name else 'v1'},," for name in RUNS if "exp/" in name]
    labels += ["exp/new-3,,v1,", "exp/new-leaked,,,true"]
    (folder / "labels.csv").write_text(
        "\n".join(["run_name,data_version,shipped,exclude", *labels])
    )
    warehouse.label(from_file=folder / "labels.csv")
    return warehouse


def report_tables(warehouse, folder, pattern):
    page = warehouse.report(folder / "report.html", pattern=pattern).path.read_text()
    return json.loads(re.search('id="tables">(.*)</script>', page)[1])


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["exp/*", "[nb]*-*", "exp/*@last"])
def test_every_command_agrees(warehouse, tmp_path, pattern):
    means = [(3, NEW_MEAN), (3, BASE_MEAN)]
    tables = report_tables(warehouse, tmp_path, pattern)
    [project], [page_sweep] = tables["projects"], tables["sweeps"]
    sweep = warehouse.query("sweep", {"pattern": pattern}, where="parameter != 'seed'")
    groups = warehouse.query("groups", {"pattern": pattern})
    compared = warehouse.compare("new-*", "base-*")
    [best] = (r for r in compared.metrics if (r["metric"], r["moment"]) == ("eval_f1", "best"))
    board = warehouse.query("leaderboard", {"pattern": pattern}, where="rank is not null")
    panel = warehouse.plot(pattern, by="data_version", mean=True).panels[0]
    diff = warehouse.query("diff", {"a": "new-1", "b": "base-1"}, where="section = 'parameter'")

    found_means = {
        "sweep": sweep.sort("mean", descending=True)["runs", "mean"].rows(),
        "groups": groups["runs", "mean"].rows(),
        "compare": [(best["new_runs"], best["new"]), (best["base_runs"], best["base"])],
        "plot": [(mean.runs, mean.points[-1].mean) for mean in reversed(panel.means)],
        "report": [(group["runs"], group["mean"]) for group in project["seed_groups"]],
    }
    assert {name: rounded(rows) for name, rows in found_means.items()} == dict.fromkeys(
        found_means, means
    )

    ranked_on_page = sorted(
        (row["project_rank"], row["run_name"]) for row in tables["runs"] if "project_rank" in row
    )
    assert board["run_name"].to_list() == [name for _, name in ranked_on_page] == COUNTED
    assert sorted(compared.new_runs + compared.base) == sorted(COUNTED)
    assert answer(warehouse, "trials", "run_name", pattern=pattern) == [(n,) for n in COUNTED]

    metrics = {*sweep["log_key"], *groups["log_key"], *board["log_key"], compared.metric}
    assert metrics | {panel.means[0].log_key, project["metric"], page_sweep["log_key"]} == {
        "eval_f1"
    }

    lead = page_sweep["settings"][0]
    found_differences = {
        "sweep": [sweep["parameter"][0], sweep["varies_with"][0].partition("=")[0]],
        "groups": re.findall(r"(\w+)=", groups["group_name"][0]),
        # One of the new runs has the label shipped, which parts nothing and is only pointed out.
        "compare": [row["setting"] for row in compared.settings if row["setting"] != "shipped"],
        "diff": diff["name"].to_list(),
        "report": [lead["parameter"], *lead["companions"]],
    }
    assert found_differences == dict.fromkeys(found_differences, DIFFERENCES)
    notes = ["not parted by the label shipped", None]
    assert groups["note"].to_list() == [g["note"] for g in project["seed_groups"]] == notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("exp/base-2", "exp/base-2"),
        ("new-3", "exp/new-3"),
        ("b*-2", "exp/base-2"),
        ("elsewhere/other", "elsewhere/other"),
        ("elsewhere/other@last", "elsewhere/other@2"),
        ("oth*@last", "elsewhere/other@2"),
    ],
)
def test_every_command_takes_a_name_for_the_same_run(warehouse, tmp_path, text, name):
    assert {
        warehouse.show(text).summary["run_name"],
        warehouse.compare(text, "base-1").new,
        *warehouse.compare("base-1", text).base,
        warehouse.query("diff", {"a": text, "b": "base-1"})["a"][0],
        *warehouse.query("leaderboard", {"pattern": text})["run_name"],
        *warehouse.query("trials", {"pattern": text})["run_name"],
        *(row["run_name"] for row in report_tables(warehouse, tmp_path, text)["runs"]),
    } == {name}
    assert warehouse.plot(text).vega_lite() == warehouse.plot(name).vega_lite()
    assert warehouse.check(text).is_empty()


def test_check_takes_no_part_of_a_name(warehouse, cli):
    finished = cli("check", "--pattern", "leak", "-w", warehouse.path)
    assert finished.code == 1
    assert "only a part of the name exp/new-leaked" in finished.err
    assert answer(warehouse, "runs", "run_name", pattern="leak") == [("exp/new-leaked",)]
