"""A PostgreSQL server and a PgBouncer of our own on loopback, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

PASSWORD = "s3cret-word"
# PostgreSQL and PgBouncer refuse to run as root.
_USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH; None without one."""
    on_path = shutil.which("initdb")
    found = (
        [Path(on_path).resolve()] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    )
    return max((path.parent for path in found), default=None)


def pgbouncer():
    """The pooler's program, which Debian puts in /usr/sbin; None without one."""
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def _free_port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_server(*, is_durable=False):
    """Gives the URL of the server's first database, with its password."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), _free_port()
        (folder / "password").write_text(PASSWORD)
        if _USER:
            shutil.chown(folder, _USER)

        def run(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=_USER, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync={'on' if is_durable else 'off'}"
        run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


@contextmanager
def running_pooler(url):
    """Gives the database's URL through PgBouncer, whose clients all share one connection."""
    with tempfile.TemporaryDirectory() as name:
        folder, port, server_port = Path(name), _free_port(), urlsplit(url).port
        (folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        if _USER:
            shutil.chown(folder, _USER)
        command = [pgbouncer(), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=folder, user=_USER) as pooler:
            try:
                while not _is_listening(port):
                    assert pooler.poll() is None
                    time.sleep(0.02)
                yield url.replace(f":{server_port}/", f":{port}/")
            finally:
                pooler.kill()
