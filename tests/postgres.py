"""A PostgreSQL server of our own on loopback, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-word"
_OTHER_USER = "nobody"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH; None without one."""
    on_path = shutil.which("initdb")
    found = (
        [Path(on_path).resolve()] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    )
    return max((path.parent for path in found), default=None)


@contextmanager
def running_server(*, is_durable=False):
    """Gives the URL of the server's first database, with its password."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as spare:
        folder = Path(name)
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        (folder / "password").write_text(PASSWORD)
        # PostgreSQL refuses to run as root.
        user = _OTHER_USER if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync={'on' if is_durable else 'off'}"
        run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")
