"""The bundled models and the user's own: found, compiled, and put in order."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from warehouse.build.finding_rules import Rule, read_rule, unions_of
from warehouse.build.graph import in_build_order
from warehouse.build.header_tests import accepted_values, declared_tests
from warehouse.build.model import PROVIDED, STAGING, Model, label_of
from warehouse.build.parse_cache import ParseCache
from warehouse.build.references import References
from warehouse.build.variables import Variable, declare, resolve
from warehouse.engine import Scalar, identifier, literal
from warehouse.errors import ModelError, did_you_mean, unknown
from warehouse.header import flag, listed, mapping, read_header, sentence
from warehouse.settings import SETTINGS, Settings, bundled, read_text, sql_files

_KEYS = (
    "description",
    "schema",
    "materialized",
    "per_run",
    "unique_key",
    "vars",
    "columns",
    "asserts",
    "finding",
    "topic",
    "traps",
)
_RULES_FOLDER = "findings"
_CATALOG_SCHEMAS = ("information_schema", "pg_catalog")


@dataclass(frozen=True)
class SqlFile:
    path: Path
    text: str
    #: The schema that its folder gives it, unless its header names another.
    schema: str = "main"
    is_bundled: bool = False
    is_test: bool = False

    @property
    def name(self) -> str:
        # The prefix leaves names such as `overfit` free for the user's own models.
        is_bundled_rule = self.is_bundled and self.path.parent.name == _RULES_FOLDER
        return f"finding_{self.path.stem}" if is_bundled_rule else self.path.stem.lower()


@dataclass(frozen=True)
class Project:
    #: Each model comes after all that it selects from.
    models: list[Model]
    #: For each data test in a file of its own, its path and its SQL.
    tests: dict[str, str]
    variables: dict[str, Variable]
    rules: list[Rule]


def find_files(settings: Settings) -> list[SqlFile]:
    settings.require_folders("model_paths", "test_paths")
    ours = bundled("dbt_like_models")
    files = {}
    for folder in (ours, *settings.model_paths, *settings.test_paths):
        for path in sql_files(folder):
            folders = (folder.name, *path.relative_to(folder).parts[:-1])
            is_test = folder in settings.test_paths or "tests" in folders[1:]
            schema = STAGING if STAGING in folders or folder is ours else "main"
            files[path] = SqlFile(path, read_text(path), schema, folder is ours, is_test)
    return list(files.values())


def bundled_part(settings: Settings, overrides: Mapping[str, Scalar]) -> Settings:
    """The settings without the user's own SQL, and without the entries that only it knows."""
    ours = compile_project(find_files(Settings()), Settings(), {})
    rules = {rule.name for rule in ours.rules}
    variables = {**settings.vars, **overrides}
    return Settings(
        vars={name: value for name, value in variables.items() if name.lower() in ours.variables},
        directions=settings.directions,
        findings={name: value for name, value in settings.findings.items() if name in rules},
    )


def fingerprint(files: list[SqlFile], settings: Settings, overrides: Mapping[str, Scalar]) -> str:
    """A digest that changes whenever compiling would give another project, at far less cost."""
    texts = [(str(file.path), file.text, file.is_test) for file in files]
    inputs = [texts, settings.vars, settings.directions, settings.findings, dict(overrides)]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def compile_project(
    files: list[SqlFile], settings: Settings, overrides: Mapping[str, Scalar]
) -> Project:
    cache = ParseCache()
    headers, rules = _headers_and_rules(files, settings, cache)
    files = list(headers)

    schemas = _schemas([file for file in files if not file.is_test])
    parsed = {file: cache.references(file.text) or _parse(file) for file in files}
    variables: dict[str, Variable] = {}
    for file in files:
        declare(variables, file.path, headers[file], is_bundled=file.is_bundled)
    used = {mention.name for found in parsed.values() for mention in found.variables}
    values = resolve(variables, used, settings.vars, overrides)

    models, tests = {}, {}
    for file in files:
        sql = _compile(file, parsed[file], schemas, values)
        if file.is_test:
            tests[str(file.path)] = sql
        else:
            model = _model(file, headers[file], parsed[file], sql, schemas)
            model = replace(model, files=_files(parsed[file], values))
            if rule := rules.get(file):
                model = replace(model, finding_columns=rule.columns)
            models[file.name] = model
    return Project(in_build_order(models), tests, variables, list(rules.values()))


def cache_bundled_files() -> None:
    cache = ParseCache()
    headers, _ = _headers_and_rules(find_files(Settings()), Settings(), cache)
    cache.write({file.text: (header, _parse(file)) for file, header in headers.items()})


def _headers_and_rules(
    files: list[SqlFile], settings: Settings, cache: ParseCache
) -> tuple[dict[SqlFile, dict[str, Any]], dict[SqlFile, Rule]]:
    """The headers include those of the models that unite the rules' findings."""
    headers = dict(_with_header(file, cache) for file in files)
    rules = {
        file: read_rule(file.path, identifier(file.schema, file.name), header)
        for file, header in headers.items()
        if "finding" in header and not file.is_test
    }
    unions = [
        SqlFile(Path(f"{name}.sql"), text, STAGING, is_bundled=True)
        for name, text in unions_of(list(rules.values()), settings.findings).items()
    ]
    return dict(_with_header(file, cache) for file in unions) | headers, rules


def _with_header(file: SqlFile, cache: ParseCache) -> tuple[SqlFile, dict[str, Any]]:
    """The file, in the schema that its header names if it names one, and that header."""
    header = cache.header(file.text) or read_header(file.path, file.text, _KEYS)
    schema = header.get("schema", file.schema)
    if schema not in ("main", STAGING):
        raise ModelError(f"{file.path}: schema must be main or {STAGING}, not {schema}.")
    return replace(file, schema=schema), header


def _parse(file: SqlFile) -> References:
    from warehouse.build.sql_parser import parse_select

    return parse_select(file.path, file.text)


def _schemas(files: list[SqlFile]) -> dict[str, str]:
    """The schema of every name that a model can select from."""
    owners = dict.fromkeys(PROVIDED, "a built-in table")
    for file in files:
        if file.name in owners:
            raise ModelError(
                f"{file.path}: the name {file.name} is taken by {owners[file.name]}. Rename it."
            )
        owners[file.name] = "a bundled model" if file.is_bundled else str(file.path)
    return PROVIDED | {file.name: file.schema for file in files}


def _compile(
    file: SqlFile, parsed: References, schemas: Mapping[str, str], values: Mapping[str, Scalar]
) -> str:
    """Write in the variables, and the schemas that DuckDB would not find. Lines stay put."""
    edits = []
    for table in parsed.tables:
        if table.schema in _CATALOG_SCHEMAS:
            continue
        schema = schemas.get(table.name)
        if schema is None or table.schema not in ("", schema):
            labels = [label_of(at, name) for name, at in schemas.items()]
            written = f"{table.schema}.{table.name}".lstrip(".")
            raise ModelError(f"{file.path}:{table.line}: {unknown('table', written, labels)}")
        # From a view in staging, a bare name means the client's own table, if the file is attached.
        if STAGING in (schema, file.schema) and not table.schema:
            edits.append((table.start, table.end, identifier(schema, table.name)))
    for variable in parsed.variables:
        if variable.name not in values:
            raise ModelError(
                f"{file.path}:{variable.line}: ${variable.name} has no value."
                f"{did_you_mean(variable.name, values)} Set it under [vars] in {SETTINGS}."
            )
        edits.append((variable.start, variable.end, literal(values[variable.name])))
    sql = file.text[: parsed.end]
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def _files(parsed: References, values: Mapping[str, Scalar]) -> list[str]:
    variables = {f"${name}": str(value) for name, value in values.items()}
    return [variables.get(path, path) for path in parsed.files]


def _model(
    file: SqlFile, header: dict[str, Any], parsed: References, sql: str, schemas: Mapping[str, str]
) -> Model:
    def locate(table: str) -> str:
        name = table.lower().removeprefix(f"{STAGING}.")
        if name not in schemas:
            raise ModelError(f"{file.path}: relationships: {unknown('table', table, schemas)}")
        return identifier(schemas[name], name)

    materialized = str(header.get("materialized", "table"))
    if materialized not in ("table", "view"):
        raise ModelError(f"{file.path}: materialized must be table or view, not {materialized}.")
    per_run = flag(file.path, header, "per_run", default=False)
    columns = {
        name.lower(): mapping(file.path, f"column {name}", spec, ("description", "tests"))
        if isinstance(spec, dict)
        else {"description": spec}
        for name, spec in mapping(file.path, "columns", header.get("columns")).items()
    }
    traps = listed(header.get("traps"))
    if not all(isinstance(trap, str) for trap in traps):
        raise ModelError(f"{file.path}: traps must be sentences. Quote one that holds a colon.")
    tables = {table.name for table in parsed.tables if table.schema not in _CATALOG_SCHEMAS}
    return Model(
        file.name,
        file.schema,
        str(file.path),
        file.is_bundled,
        sql,
        sentence(header.get("description")),
        materialized,
        per_run=per_run and not parsed.reads_outside,
        is_constant=not parsed.reads_outside,
        depends_on=sorted(tables),
        columns={name: sentence(spec.get("description")) for name, spec in columns.items()},
        tests=declared_tests(
            file.path, identifier(file.schema, file.name), header, columns, locate
        ),
        unique_key=[str(name) for name in listed(header.get("unique_key"))],
        accepted_values=accepted_values(columns),
        topic=sentence(header.get("topic")),
        traps=list(map(sentence, traps)),
    )
