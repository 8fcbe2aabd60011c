"""Rules of the user's own, and settings for the bundled ones."""

import pytest
from given_runs import build, evals, line, run, train
from helpers import train_log, write_state

from warehouse import ModelError

ASR = "select verdict, findings, first_step from run_health where run_name = 'asr-10k-steps'"
CLEAN = "select verdict, findings from run_health where run_name = 'whisper-small-clean'"
SELECT = "select run_id, 2500 as first_step, null as last_step, 'Too <b>long</b>.' as evidence"


def rule(finding, where="global_step > 5000", select=SELECT):
    return f"/*\nfinding: {{{finding}}}\nper_run: true\n*/\n{select} from runs where {where}"


@pytest.mark.slow
def test_a_rule_reaches_the_verdict_the_best_show_and_the_report(warehouse, write_model, tmp_path):
    write_model("long", rule("name: too_long, severity: failed"))
    warehouse.build()
    assert warehouse.sql(ASR).rows() == [("failed", "too_long", 2500)]
    story = warehouse.show("asr")
    assert "failed, too_long from step 2,500: Too <b>long</b>." in str(story)
    assert story.summary["best_step"] == 2000
    assert "Too \\u003cb>long" in warehouse.report(tmp_path / "report.html").path.read_text()


@pytest.mark.slow
def test_a_rule_judges_later_runs_and_leaves_with_its_file(warehouse, write_model, tmp_path):
    path = write_model("too_long", rule("severity: warning"))
    warehouse.build()
    write_state(tmp_path / "later", train_log(6000), max_steps=6000)
    warehouse.ingest(tmp_path / "later")
    flagged = "select run_name from run_findings where finding = 'too_long' order by all"
    assert warehouse.sql(flagged).rows() == [("asr-10k-steps",), ("later",)]
    path.unlink()
    warehouse.build()
    assert warehouse.sql(flagged).rows() == []


def test_a_rule_may_compare_runs(warehouse, write_model):
    longest = "global_step = (select max(global_step) from runs)"
    write_model("longest", f"/* finding: {{severity: info}} */ {SELECT} from runs where {longest}")
    warehouse.build()
    assert warehouse.sql(ASR).rows() == [("ok", "longest", None)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ("severity: warning", ("warning", "loss_spike, mine, skipped_steps")),
        ("severity: warning, priority: 1", ("warning", "mine, loss_spike, skipped_steps")),
        ("severity: info, explains: loss_spike", ("ok", "skipped_steps, mine")),
    ],
)
def test_priority_and_explaining_away(warehouse, write_model, finding, expected):
    write_model("mine", rule(finding, where="true"))
    warehouse.build()
    assert warehouse.sql(CLEAN).rows() == [expected]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ('loss_spike = "off"', ("ok", "skipped_steps")),
        ('loss_spike = "info"', ("ok", "skipped_steps, loss_spike")),
        ('skipped_steps = "failed"', ("failed", "skipped_steps, loss_spike")),
    ],
)
def test_settings_switch_a_finding_off_or_change_its_severity(
    warehouse, add_settings, setting, expected
):
    add_settings(f"[findings]\n{setting}\n")
    warehouse.build()
    assert warehouse.sql(CLEAN).rows() == [expected]


@pytest.mark.slow
def test_failing_a_run_for_overfit_leaves_it_its_best(tmp_path):
    overfit = run(train(line(2, 0.2, 40)), evals(loss=[1.5, 1, 1.2, 1.4]))
    warehouse = build(tmp_path, {"overfit": overfit}, '[findings]\noverfit = "failed"')
    assert warehouse.sql("select verdict, best_step from run_summary").rows() == [("failed", 200)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule("name: mine"), "needs a severity of failed, warning or info"),
        (rule("name: 'a, b', severity: info"), "name the finding with letters"),
        (rule("severity: info, priority: high"), "priority must be a number"),
        (rule("name: overfit, severity: info"), "already declared in overfit.sql"),
        (rule("severity: info, explains: [overfitt]"), "Did you mean 'overfit'"),
        (rule("severity: info, explains: [mine]"), "explain each other away"),
        (rule("severity: info, info_if: is_minor"), "lacks is_minor"),
        (rule("severity: info", select="select run_id, 1 as first_step"), "lacks last_step, evid"),
        (rule("severity: info", select=SELECT.replace("2500", "'soon'")), "must be a number"),
        (rule("severity: info").replace("runs", "run_summary"), "cannot select from run_summary"),
    ],
)
def test_a_faulty_rule_is_refused_by_its_file(warehouse, write_model, text, message):
    write_model("mine", text)
    with pytest.raises(ModelError, match=rf"mine\.sql.*{message}"):
        warehouse.build()


@pytest.mark.parametrize(
    ("setting", "message"),
    [('overfitt = "off"', "Did you mean 'overfit'"), ("overfit = false", '"info" or "off"')],
)
def test_a_faulty_setting_is_refused(warehouse, add_settings, setting, message):
    add_settings(f"[findings]\n{setting}\n")
    with pytest.raises(ModelError, match=message):
        warehouse.build()


def test_a_model_may_have_the_name_of_a_bundled_finding(warehouse, write_model):
    write_model("overfit", "select count(*) as n from runs")
    warehouse.build()
    assert warehouse.sql("from overfit").item() == 5
