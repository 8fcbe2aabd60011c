"""A reader that closes its pipe, as `head` does, changes neither the work nor the exit code."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

# Windows reports a write to a closed pipe as an invalid argument.
_CLOSED = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Forgiving:
    """A text stream that drops what is written to it once its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self.strict = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.strict, name)

    def write(self, text: str) -> int:
        with self._forgiving():
            self.strict.write(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        with self._forgiving():
            self.strict.writelines(lines)

    def flush(self) -> None:
        with self._forgiving():
            self.strict.flush()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _CLOSED:
                raise
            # Python flushes the stream again as it exits, and exits with 120 if that fails.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.strict.fileno())


@contextmanager
def surviving_closed_pipes() -> Iterator[None]:
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            # A stream is None if it was closed before the program began.
            forgiving = _Forgiving(stream or stack.enter_context(open(os.devnull, "w")))
            stack.enter_context(redirect(cast(TextIO, forgiving)))
            stack.callback(forgiving.flush)
        yield


def strict_stdout() -> TextIO:
    """Standard output that raises `BrokenPipeError`, for work that should stop with its reader."""
    return sys.stdout.strict if isinstance(sys.stdout, _Forgiving) else sys.stdout
