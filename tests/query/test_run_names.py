"""Every command takes the same text for the same runs."""

import pytest
from helpers import train_log, write_state

from warehouse import Warehouse, WarehouseError

LATER = "A later run goes by the name 'x/bert' too: x/bert@2."


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """The folder x/bert was used twice."""
    folder = tmp_path_factory.mktemp("names")
    warehouse = Warehouse(folder / "runs.warehouse")
    for seed, name in enumerate(["x/bert", "x/run1", "x/run2", "old/x/run3", "odd [1]"]):
        write_state(folder / "exp" / name, train_log(100, seed=seed))
    warehouse.ingest(folder / "exp", build=False)
    write_state(folder / "exp/x/bert", train_log(100, seed=9))
    warehouse.ingest(folder / "exp", build=False)
    warehouse.label("*", set={"seen": True})
    return warehouse


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("x/bert", "x/bert"),
        ("x/bert@last", "x/bert@2"),
        ("RUN2", "x/run2"),
        ("odd [1]", "odd [1]"),
    ],
)
def test_one_run(warehouse, text, name):
    assert warehouse.show(text).summary["run_name"] == name
    assert warehouse.compare(text, "x/run1").new == name
    assert warehouse.compare("x/run1", text).base == [name]
    assert warehouse.label(text).labels["run_name"].to_list() == [name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("run[12]", ["x/run1", "x/run2"]),
        ("x/run*", ["x/run1", "x/run2"]),
        ("x/*@last", ["x/bert@2", "x/run1", "x/run2"]),
    ],
)
def test_a_glob(warehouse, text, names):
    assert warehouse.label(text).labels["run_name"].to_list() == names
    assert warehouse.compare("odd [1]", text).base == names
    assert warehouse.plot(text).vega_lite() == warehouse.plot(names).vega_lite()
    curves = warehouse.query("curve", {"run": text})
    assert curves["run_name"].unique().sort().to_list() == names


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "show {}",
        "plot {}",
        "label {}",
        "label {} --set seen=true",
        "compare {} run1",
        "compare run1 {}",
        "query curve -p run={}",
    ],
)
def test_an_earlier_run_of_a_reused_folder_is_pointed_out(warehouse, cli, command):
    def warns(text):
        return LATER in cli(*command.format(text).split(), "-w", warehouse.path).err

    run_id = warehouse.sql("select run_id from runs where run_name = 'x/bert'").item()
    assert [warns(text) for text in ("x/bert", "x/bert@last", run_id)] == [True, False, False]


@pytest.mark.parametrize("text", ["bert@last", "run2", "x/run*"])
def test_forget_takes_only_an_exact_name(warehouse, text):
    with pytest.raises(WarehouseError, match="No run has exactly the id or name"):
        warehouse.forget(text)
