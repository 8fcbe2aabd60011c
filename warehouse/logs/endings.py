"""How a job died, from the few lines of console output that tell it."""

import re
from collections.abc import Iterable

from warehouse.secrets import masked_exception

EXCEPTION = "exception"
#: A cause comes before what follows from it: when one process dies, the others report NCCL.
_BY_WEIGHT = ("time_limit", "preempted", "out_of_memory", EXCEPTION, "nccl", "interrupted")
_MAX_LENGTH = 300
#: More of a line is read than is kept, so that a secret which the cut would split is masked whole.
LONGEST_EXCEPTION_LINE = 4 * _MAX_LENGTH

#: What Slurm, PBS, LSF, a shell and PyTorch's watchdog print outside any traceback.
NOTICES = {
    re.compile(pattern): ending
    for pattern, ending in {
        rb"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT": "time_limit",
        rb"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO (?:PREEMP|JOB REQ)": "preempted",
        rb"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ (?!DUE TO [TPJ])": "interrupted",
        rb"Detected \d+ oom[-_]kill event": "out_of_memory",
        rb"PBS: job killed: walltime": "time_limit",
        rb"TERM_RUNLIMIT: job killed": "time_limit",
        rb"TERM_MEMLIMIT: job killed": "out_of_memory",
        rb"Watchdog caught collective operation timeout": "nccl",
        rb"Segmentation fault +\(core dumped\)": f"{EXCEPTION}: Segmentation fault",
    }.items()
}
#: An exception's last line, after the time, rank or task that launchers put before each line.
_EXCEPTION_LINE = re.compile(
    r"(?:\[?\d{4}-\d\d-\d\d[T ][\d:.,+-]{8,30}Z?\]? )?"
    r"(?:\[\w+\]: ?|\s*+\d++: )*+"
    r"((?:[\w.]{0,200}(?:Error|Exception|Interrupt|Exit|Iteration|Timeout)|(?:\w+\.)+[A-Z]\w*)"
    r"(?::.*)?)"
)
_KNOWN_EXCEPTIONS = {
    "out_of_memory": re.compile(r"MemoryError|out of memory|RESOURCE_EXHAUSTED", re.IGNORECASE),
    "nccl": re.compile(r"NCCL|DistBackendError"),
    "interrupted": re.compile(r"^KeyboardInterrupt|^[\w.]*SignalException"),
}
#: A launcher raises these once the training has died, and they say nothing of why.
_LAUNCHERS = re.compile(r"exception: [\w.]*(ChildFailedError|CalledProcessError|ProcessExited)")
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def ending_in(line: str) -> str | None:
    """What a line of a traceback says of the ending; None if it is not the exception's line."""
    found = _EXCEPTION_LINE.fullmatch(_ESCAPES.sub("", line[:LONGEST_EXCEPTION_LINE]).rstrip())
    if not found:
        return None
    known = (ending for ending, signs in _KNOWN_EXCEPTIONS.items() if signs.search(found[1]))
    return next(known, None) or f"{EXCEPTION}: {masked_exception(found[1])[:_MAX_LENGTH]}"


def gravest(endings: Iterable[str]) -> str | None:
    """The ending that explains the others. Of exceptions that is the last, as Python has it."""

    def weight(ending: str) -> int:
        if _LAUNCHERS.match(ending):
            return len(_BY_WEIGHT)
        return _BY_WEIGHT.index(ending.partition(":")[0])

    return min(reversed(list(endings)), key=weight, default=None)
