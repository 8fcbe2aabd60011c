"""The cache of parsed models, and the template database, save time and change no answer."""

import duckdb
import pytest
from helpers import ROOT, SAMPLES

from warehouse import Warehouse
from warehouse.build import parse_cache, project, sql_parser, template
from warehouse.build.project import cache_bundled_files, compile_project, find_files
from warehouse.database import row_digest
from warehouse.settings import Settings

CATALOG = """
    select schema_name, table_name, column_name, data_type, comment from duckdb_columns()
    where not internal
    union all select schema_name, table_name, null, null, comment from duckdb_tables()
    union all select schema_name, view_name, null, len(sql)::text, comment from duckdb_views()
    where not internal
    order by all
"""


@pytest.fixture
def no_cache_yet(monkeypatch, tmp_path):
    monkeypatch.setattr(parse_cache, "CACHE", tmp_path / "parsed_models.json")


def compiled():
    return compile_project(find_files(Settings()), Settings(), {})


@pytest.mark.slow
def test_the_cache_gives_the_same_project_with_no_parser(no_cache_yet, monkeypatch):
    parsed = compiled()
    cache_bundled_files()
    monkeypatch.delattr(sql_parser, "parse_select")
    monkeypatch.delattr(project, "read_header")
    assert compiled() == parsed


@pytest.mark.slow
def test_an_edited_model_is_not_taken_from_the_cache(no_cache_yet):
    cache_bundled_files()
    cache, text = parse_cache.ParseCache(), find_files(Settings())[0].text
    assert cache.header(text)
    assert cache.references(text)
    assert (cache.header(f" {text}"), cache.references(f" {text}")) == (None, None)


@pytest.fixture(scope="module")
def fresh_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "template.duckdb"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(template, "TEMPLATE", path)
        template.write_template()
    return path


@pytest.fixture
def built_from(monkeypatch, tmp_path):
    """Builds one warehouse anew from a file, and gives all that its database then holds."""
    warehouse = Warehouse(tmp_path / "runs.warehouse")
    warehouse.ingest(SAMPLES, ROOT / "tests/data/tracker-runs/wandb", build=False)

    def build(file, settings=""):
        (warehouse.path / "warehouse.toml").write_text(settings)
        monkeypatch.setattr(template, "TEMPLATE", file)
        made = warehouse.build(full_refresh=True)
        with duckdb.connect(warehouse.path / "warehouse.duckdb", read_only=True) as engine:
            tables = engine.sql("select schema_name || '.' || table_name from duckdb_tables()")
            rows = {name: row_digest(engine, f"from {name}") for (name,) in tables.fetchall()}
            return made, engine.sql(CATALOG).fetchall(), rows

    return build


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        "",
        "[vars]\ntrend_clarity = 9",
        '[directions]\nwer = "max"',
        '[findings]\nloss_spike = "off"',
    ],
)
def test_a_database_from_the_template_is_that_from_nothing(
    built_from, fresh_template, tmp_path, settings
):
    assert built_from(fresh_template, settings) == built_from(tmp_path / "none", settings)


@pytest.mark.slow
def test_the_template_saves_creating_any_model(built_from, fresh_template, monkeypatch):
    monkeypatch.delattr("warehouse.build.materialize._create")
    made, _, rows = built_from(fresh_template)
    assert len(made) == len(compiled().models)
    assert rows["main.run_summary"][0] == rows["main.runs"][0] > 0


@pytest.mark.slow
def test_a_template_that_is_damaged_or_of_another_release_is_not_used(
    built_from, fresh_template, tmp_path, monkeypatch
):
    expected = built_from(tmp_path / "none")
    (tmp_path / "cut").write_bytes(fresh_template.read_bytes()[:20_000])
    assert built_from(tmp_path / "cut") == expected
    monkeypatch.setattr(template, "__version__", "0.0.0")
    monkeypatch.delattr("warehouse.build.materialize._fill")
    assert built_from(fresh_template) == expected


@pytest.mark.slow
def test_the_template_holds_no_path_of_the_machine_that_made_it(fresh_template):
    assert str(ROOT).encode() not in fresh_template.read_bytes()
