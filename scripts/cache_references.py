"""Parse the bundled models, and cache what they refer to. Building a wheel runs this."""

from pathlib import Path

from warehouse.build.finding_rules import unions_of
from warehouse.build.project import compile_project, find_files
from warehouse.build.references import write_cache
from warehouse.build.sql_parser import parse_select
from warehouse.settings import Settings


def main() -> None:
    files = find_files(Settings())
    texts = {file.path: file.text for file in files}
    unions = unions_of(compile_project(files, Settings(), {}).rules, {})
    texts |= {Path(f"{name}.sql"): text for name, text in unions.items()}
    write_cache({text: parse_select(path, text) for path, text in texts.items()})


if __name__ == "__main__":
    main()
