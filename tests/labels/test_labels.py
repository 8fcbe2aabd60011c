import pytest
from helpers import file_contents, train_log, write_file, write_state

from warehouse import WarehouseError

NAMES = ["asr/lr-1", "asr/lr-2", "=odd [1]", "vision/é"]


@pytest.fixture(autouse=True)
def runs(warehouse, source):
    for seed, name in enumerate(NAMES):
        write_state(source / name, [*train_log(20, seed=seed), {"step": 20, "eval_wer": 0.3}])
    warehouse.ingest(source, build=False)


@pytest.fixture
def labels(rows):
    return lambda: rows("labels", "run_name", "name", "value_text", "value_number")


@pytest.fixture
def label(cli, warehouse, no_models):
    return lambda *arguments: cli("label", *arguments, "-w", warehouse.path)


def test_setting_replacing_unsetting_and_listing(label, labels, warehouse):
    done = label(
        "asr/*", "=odd [1]", "--set", "Project=speech", "--set", "note=a=b", "--set", "n=007"
    )
    assert done == (0, "Changed the labels of 3 runs.\n", "")
    label("lr-2", "--set", "n=2e-5", "--unset", "note")
    label("asr/lr-1", "=odd [1]", "--unset", "note", "--unset", "project")
    assert labels() == [
        ("=odd [1]", "n", "007", None),
        ("asr/lr-1", "n", "007", None),
        ("asr/lr-2", "n", "2e-5", 2e-5),
        ("asr/lr-2", "project", "speech", None),
    ]
    before = file_contents(warehouse)
    assert label("lr-2", "--set", "n=2e-5").out == "Changed the labels of 0 runs.\n"
    assert label("*-2").out.split()[-6:] == [
        "asr/lr-2",
        "n",
        "2e-5",
        "asr/lr-2",
        "project",
        "speech",
    ]
    assert file_contents(warehouse) == before


def test_python_has_the_same(warehouse, no_models):
    result = warehouse.label(["asr/lr-1"], set={"lr": 0.1, "seen": True, "fold": 3})
    assert result.changed_runs == ("asr/lr-1",)
    assert result.labels.equals(warehouse.label().labels)
    assert result.labels.drop("run_id", "run_name").rows() == [
        ("fold", "3", 3),
        ("lr", "0.1", 0.1),
        ("seen", "true", 1),
    ]


@pytest.mark.slow
def test_exclude_is_true_or_false_however_it_is_said(warehouse, no_models):
    words = ["TRUE", "Yes", "1", True, 1.0, "false", "no", "0"]
    found = [warehouse.label("é", set={"exclude": word}).labels.row(0)[3:] for word in words]
    assert found == [("true", 1)] * 5 + [("false", 0)] * 3


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["*", "--set", "exclude=maybe"], 2, "exclude takes true or false"),
        (["*", "--set", "note="], 2, "--unset note"),
        (["*", "--set", "a\nb=1"], 2, "cannot name a label"),
        (["*", "--set", "a=" + "x" * 10_001], 2, "longer than 10,000"),
        (["*", "--set", "a=1", "--unset", "a"], 2, "both set and unset"),
        (["--set", "a=1"], 2, "Name the runs"),
        (["*", "--from", "x.csv"], 2, "Give it alone"),
        (["--from", "no-such.csv"], 1, "No such file"),
        (["asr", "--set", "a=1"], 1, "fits 2 runs"),
        (["asr/lr-1", "r-*", "--set", "a=1"], 1, "No run is called 'r-*'"),
        (["asr/lr-3", "--set", "a=1"], 1, "Did you mean"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(label, labels, arguments, code, message):
    done = label(*arguments)
    assert (done.code, message in done.err, labels()) == (code, True, [])


def test_a_metric_that_the_run_has_not_logged_is_pointed_out(label):
    assert [
        label("é", "--set", f"metric={name}").err for name in ("wer", "eval_wer", "eval_cer")
    ] == [
        "",
        "",
        "warning: vision/é has logged no metric eval_cer. Did you mean 'eval_wer'?\n",
    ]


NOTE = '"good, but\nslow"'
CLEAN = f"run_name,lr,note\nvision/é,0.5,{NOTE}\nasr/lr-1,,TRUE\n"
SAVED = {
    "clean": CLEAN,
    "bom-crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": f"run_name\tlr\tnote\nvision/é\t0.5\t{NOTE}\nasr/lr-1\t\tTRUE".encode("utf-16"),
    "european": f"sep=;\nRun Name;lr;Note\nvision/é;0,5;{NOTE}\nasr/lr-1;;TRUE\n",
    "titled": f"Runs,,,\n,,,\nnote, run_name, lr,\n{NOTE}, vision/é , 0.5,\n\nTRUE,asr/lr-1\n,,,\n",
    "pandas": f",run_name,lr,note\n0,vision/é,0.5,{NOTE}\n1,asr/lr-1,,True\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_spreadsheets_save_it(label, labels, tmp_path, form):
    assert label("--from", write_file(tmp_path / "labels.csv", SAVED[form])).err == ""
    assert labels() == [
        ("asr/lr-1", "note", "true", 1),
        ("vision/é", "lr", "0.5", 0.5),
        ("vision/é", "note", "good, but\nslow", None),
    ]


def test_numbers_and_names_as_spreadsheets_show_them(label, labels, tmp_path):
    label("é", "--set", "LR=1")
    text = 'run_name,lr,rows,sizes\nvision/é,\uff10.\uff15,1\u00a0200,"64,128"\n'
    done = label("--from", write_file(tmp_path / "labels.csv", text))
    assert "line 2: sizes '64,128' is kept as text" in done.err
    assert [row[1:] for row in labels()] == [
        ("LR", "0.5", 0.5),
        ("rows", "1200", 1200),
        ("sizes", "64,128", None),
    ]


def test_rows_that_match_no_run_are_reported_and_the_rest_stored(label, labels, rows, tmp_path):
    run_id = dict(rows("runs", "run_name", "run_id"))["asr/lr-1"]
    text = f"run_id,run_name,n\n{run_id},,1\n1.2E+45,asr/lr-2,2\n,vision/e,3\n,,4\n"
    code, out, err = label("--from", file := write_file(tmp_path / "labels.csv", text))
    assert (code, out) == (0, "Changed the labels of 2 runs. 2 rows matched no run.\n")
    assert err.splitlines() == [
        f"warning: {file}, line 4: no run is called 'vision/e'. Did you mean 'vision/é'?",
        f"warning: {file}, line 5: the row names no run.",
    ]
    assert labels() == [("asr/lr-1", "n", "1", 1), ("asr/lr-2", "n", "2", 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("run,team\nasr/lr-1,a\n", "needs a row of headings"),
        ("run_name,team\nvision/é,a\n".encode("cp1252"), "Save it as CSV UTF-8"),
        ("run_name,a,a\nasr/lr-1,1,2\n", "line 1: Two columns are headed a"),
        ("run_name,note\nasr/lr-1,good, but slow\n", "line 2: 'but slow' lies beyond"),
        ('run_name,note\nasr/lr-1,"good\nasr/lr-2,bad\n', "line 3: unexpected end"),
        ("run_name;n\nasr/lr-1;1,234\n", "line 2: '1,234' is ambiguous.* 1.2340 or as 1234"),
        ("run_name;n\nasr/lr-1;1.234\n", "line 2: '1.234' is ambiguous"),
        ("run_name,exclude\nasr/lr-1,no\nasr/lr-2,x\n", "line 3: exclude takes"),
        ("run_name,n\nasr/lr-1,1\nasr/lr-1,2\n", "line 3: an earlier row gives asr/lr-1 another n"),
        ("run_name,n\nnobody,1\n", "No row matches a run"),
    ],
)
def test_an_ambiguous_file_is_refused_whole(warehouse, labels, tmp_path, content, message):
    with pytest.raises(WarehouseError, match=message):
        warehouse.label(from_file=write_file(tmp_path / "labels.csv", content))
    assert labels() == []


def test_the_listing_can_be_read_back(label, labels, tmp_path):
    label("*", "--set", "note==SUM(A1)", "--set", "gain=-3")
    before = labels()
    label("-o", tmp_path / "backup.csv")
    label("*", "--unset", "note", "--unset", "gain")
    label("--from", tmp_path / "backup.csv")
    assert (len(before), labels()) == (8, before)


@pytest.mark.slow
def test_a_label_or_a_move_redoes_only_its_own_runs(warehouse, source):
    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["models"]\n')
    write_file(
        warehouse.path / "models/mine.sql",
        "/* per_run: true */ select run_id, run_name, value_text, uuid()::text as mark "
        "from runs left join labels using (run_id)",
    )
    write_state(source / "asr/lr-1/checkpoint-10", train_log(10, seed=9))
    warehouse.ingest(source)

    def redone(action):
        before = set(warehouse.sql("from mine").rows())
        action()
        return [row[1:3] for row in set(warehouse.sql("from mine").rows()) - before]

    assert redone(lambda: warehouse.label("asr/lr-1", set={"a": "b"})) == [("asr/lr-1", "b")]
    assert redone(lambda: warehouse.label("asr/lr-1", unset="a")) == [("asr/lr-1", None)]
    (source / "vision").rename(source / "sight")
    assert redone(lambda: warehouse.ingest(source)) == [("vision/é", None)]
    assert warehouse.verify().problems == ()
