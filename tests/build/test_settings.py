import pytest

from warehouse import ModelError


@pytest.mark.slow
def test_an_override_beats_the_settings_for_one_build(warehouse, write_model, add_settings, cli):
    write_model("mine", "/* vars: {cut: 1e-3} */ select $cut as cut, $team as team, '$cut' as text")
    add_settings('[vars]\nteam = "it\'s"\n')
    warehouse.build()
    assert warehouse.sql("from mine").rows() == [(0.001, "it's", "$cut")]

    add_settings("[vars]\nteam = 'red'\ncut = 2\n")
    assert cli("build", "--var", "cut=-3", "-w", warehouse.path).code == 0
    assert all(result.passed for result in warehouse.test("mine"))
    assert warehouse.sql("from mine").rows() == [(-3.0, "red", "$cut")]
    warehouse.build()
    assert warehouse.sql("from mine").rows() == [(2.0, "red", "$cut")]


@pytest.mark.slow
def test_a_named_direction_beats_a_glob_and_the_well_known_one(warehouse, add_settings):
    add_settings('[directions]\n"*er" = "min"\nwer = "max"\n"*_runtime" = "min"\n')
    warehouse.build()
    found = warehouse.sql("select distinct log_key, higher_is_better from best_vs_final_gap")
    assert {("eval_wer", True), ("eval_runtime", False)} <= set(found.rows())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test_path = []", "Did you mean 'test_paths'"),
        ("[var]", "Did you mean 'vars'"),
        ("[vars]\nconvergence_margn = 1", "Did you mean 'convergence_margin'"),
        ("[vars]\nconvergence_margin = '1%'", "must be a number"),
        ("[vars]\nconvergence_margin = true", "must be a number"),
        ("[vars]\ntest_paths = []", r"Move test_paths above \[vars\]"),
        ("[directions]\nwer = 'low'", '"min" or "max"'),
        ("test_paths = 'models'", "must be a list"),
        ("test_paths = ['gone']", "no folder"),
        ("oops", "line 3"),
    ],
)
def test_a_mistake_in_the_settings_is_named(warehouse, add_settings, text, message):
    add_settings(text + "\n")
    with pytest.raises(ModelError, match=rf"warehouse\.toml: .*{message}"):
        warehouse.build()


@pytest.mark.slow
def test_an_idle_direction_and_a_nested_column_get_warnings(
    warehouse, write_model, add_settings, cli
):
    write_model("mine", "select [1] as numbers, 1 as n")
    add_settings('[directions]\neval_wre = "min"\nwer = "min"\n')
    assert cli("build", "-w", warehouse.path).err.splitlines() == [
        "warning: mine.numbers is no flat scalar, so BI tools may fail to read it.",
        "warning: [directions]: 'eval_wre' matches no metric of any run.",
    ]
