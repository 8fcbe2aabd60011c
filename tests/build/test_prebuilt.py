"""The cache of parsed models saves time, and changes no answer."""

import runpy

import pytest
from helpers import ROOT

from warehouse.build import references, sql_parser
from warehouse.build.project import compile_project, find_files
from warehouse.settings import Settings


@pytest.fixture(autouse=True)
def no_cache_yet(monkeypatch, tmp_path):
    monkeypatch.setattr(references, "CACHE", tmp_path / "references.json")


def write_cache():
    runpy.run_path(ROOT / "scripts" / "cache_references.py")["main"]()


def compiled():
    return compile_project(find_files(Settings()), Settings(), {})


@pytest.mark.slow
def test_the_cache_gives_the_same_project_with_no_parser(monkeypatch):
    parsed = compiled()
    write_cache()
    monkeypatch.delattr(sql_parser, "parse_select")
    assert compiled() == parsed


def test_an_edited_model_is_not_taken_from_the_cache():
    write_cache()
    text = find_files(Settings())[0].text
    assert list(references.cached_references([text, f" {text}"])) == [text]
