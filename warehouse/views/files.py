"""Writing a file that the user asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warehouse.errors import WarehouseError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path to write to. Work that fails halfway leaves the file as it was."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe.
            yield path
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name[:40]}.{os.getpid()}")
        draft.touch()
        try:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777 | 0o200)
            yield draft
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WarehouseError(f"Cannot write {path}: {error.strerror or error}.") from None
