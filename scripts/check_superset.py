"""Starts Apache Superset on loopback, connects it as `warehouse connect` says, and reads a chart.

Usage: .venv/bin/python scripts/check_superset.py [ENVIRONMENT]

Superset is installed from PyPI into ENVIRONMENT, which is kept for the next time, or else into a
temporary folder. That takes a few minutes and about 1 GB, so CI does not run this.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from warehouse import Warehouse

SAMPLES = Path(__file__).parent.parent / "data" / "samples"
# Superset 6.1 imports three packages that it does not declare, and needs an older flask-caching.
PACKAGES = ["apache-superset==6.1.*", "rich", "cachetools", "pytz", "flask-caching==2.3.1"]
COLUMNS = ["run_name", "log_key", "state", "converged_step", "best_value"]


class Client:
    def __init__(self, port: int) -> None:
        self._base = f"http://127.0.0.1:{port}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._headers = {"Content-Type": "application/json"}

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._base}/api/v1/{path}", data, self._headers)
        try:
            with self._opener.open(request, timeout=120) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{path}: {error.code} {error.read().decode()}") from None

    def log_in(self, password: str) -> None:
        login = {"username": "admin", "password": password, "provider": "db"}
        self._headers["Authorization"] = (
            f"Bearer {self.call('security/login', login)['access_token']}"
        )


def printed_settings(warehouse: Warehouse) -> dict[str, str]:
    command = [sys.executable, "-m", "warehouse", "connect", "superset", "-w", warehouse.path]
    lines = subprocess.check_output(command, text=True).splitlines()
    pairs = (line.split(":", 1) for line in lines if line.startswith("  "))
    return {name.strip(): value.strip() for name, value in pairs}


@contextmanager
def superset(environment: Path, home: Path) -> Iterator[Client]:
    password = secrets.token_hex()
    config = home / "superset_config.py"
    config.write_text(f"SECRET_KEY = {secrets.token_hex()!r}\nWTF_CSRF_ENABLED = False\n")
    variables = {**os.environ, "SUPERSET_HOME": str(home), "SUPERSET_CONFIG_PATH": str(config)}
    program = str(environment / "bin" / "superset")
    person = "--username admin --firstname A --lastname B --email admin@example.com --password"
    for step in ("db upgrade", f"fab create-admin {person} {password}", "init"):
        done = subprocess.run(
            [program, *step.split()], env=variables, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"superset {step.split()[0]} failed:\n{done.stderr}")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with open(home / "server.log", "w") as log:
        server = subprocess.Popen(
            [program, "run", "--host", "127.0.0.1", "--port", str(port)],
            env=variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        client = Client(port)
        for _ in range(180):
            try:
                client.log_in(password)
                break
            except urllib.error.URLError:
                time.sleep(1)
        else:
            raise RuntimeError(f"Superset did not start:\n{(home / 'server.log').read_text()}")
        yield client
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def check(client: Client, warehouse: Warehouse, uri: str) -> None:
    connection = {"database_name": "runs", "sqlalchemy_uri": uri}
    client.call("database/test_connection/", connection)
    database = client.call("database/", connection)["id"]
    schema = "warehouse.main"
    tables = client.call(f"database/{database}/tables/?q=(schema_name:'{schema}')")["result"]
    names = {table["value"] for table in tables}
    if not {"runs", "run_summary", "convergence"} <= names:
        raise RuntimeError(f"Superset lists only {sorted(names)}")
    source = {"database": database, "schema": schema, "table_name": "convergence"}
    dataset = client.call("dataset/", source)["id"]

    def chart(**query: object) -> list[dict[str, Any]]:
        body = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True}
        return list(client.call("chart/data", body)["result"][0]["data"])

    def compare(found: list[dict[str, Any]], sql: str) -> None:
        expected = warehouse.sql(sql).to_dicts()
        if not expected or found != expected:
            raise RuntimeError(f"Superset gave\n{found}\nand not\n{expected}")

    rows = chart(columns=COLUMNS, orderby=[["run_name", True], ["log_key", True]])
    compare(rows, f"select {', '.join(COLUMNS)} from convergence order by run_name, log_key")
    states = chart(columns=["state"], metrics=["count"], orderby=[["state", True]])
    compare(states, "select state, count(*) as count from convergence group by all order by state")
    print(f"Superset lists {len(names)} tables, and its {len(rows)} rows of convergence are right.")
    print("Series by state:", ", ".join(f"{row['state']} {row['count']}" for row in states))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        warehouse = Warehouse(home / "runs.warehouse")
        warehouse.ingest(SAMPLES)
        settings = printed_settings(warehouse)
        environment = Path(sys.argv[1]).absolute() if sys.argv[1:] else home / "environment"
        if not (environment / "bin" / "superset").exists():
            driver = settings["Install"].removeprefix("pip install ").split()
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            pip = [str(environment / "bin" / "pip"), "install", "--quiet"]
            subprocess.run([*pip, *PACKAGES, *driver], check=True)
        with superset(environment, home) as client:
            check(client, warehouse, settings["URI"])


if __name__ == "__main__":
    main()
