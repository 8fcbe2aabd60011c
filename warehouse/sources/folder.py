"""What a scan saw of one run folder: the unit of work of an ingest."""

import hashlib
import re
from dataclasses import dataclass, field

from warehouse.parse.limits import Refused
from warehouse.sources.files import File, Spooled
from warehouse.sources.paths import lineage


@dataclass(slots=True)
class Folder:
    run_dir: str
    #: How many parts of `run_dir` lie below the source; they make a run's name.
    depth: int = 0
    #: The files to try as states, by path.
    states: dict[str, File] = field(default_factory=dict)
    #: Those of them that count only if their first bytes mention log_history.
    unsure: set[str] = field(default_factory=set)
    #: Those of them that a scan of the folder would pass over, had the user not named them.
    named: set[str] = field(default_factory=set)
    sidecars: dict[str, File] = field(default_factory=dict)
    checkpoint_bytes: dict[str, int] = field(default_factory=dict)
    #: Folders and archives that could not be listed.
    failures: dict[str, Refused] = field(default_factory=dict)
    #: Archives that lie in it. A scan sees that they are there, but not what they hold.
    archives: set[str] = field(default_factory=set)
    #: The paths, and patterns of paths, under which the scan saw all there is.
    scanned: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    #: Stands for the whole listing, where an archive's own stamp vouches for it.
    archive_stamp: str | None = None
    #: The last ingest saw the same, but could not read all of it.
    is_retry: bool = False

    def signature(self) -> str:
        """Equal for two scans that saw the same."""
        if self.archive_stamp:
            return self.archive_stamp
        seen = [f"{path}\0{file.stamp}" for path, file in (self.states | self.sidecars).items()]
        seen += [f"{path}\0{size}" for path, size in self.checkpoint_bytes.items()]
        seen += [f"{path}\0{why.reason}" for path, why in self.failures.items()]
        seen += [*self.unsure, *self.archives, *self.scanned, *self.patterns]
        return hashlib.blake2b("\0".join(sorted(seen)).encode(), digest_size=16).hexdigest()

    def retry_signature(self) -> str:
        """Stored in place of the signature where a file could not be read."""
        return f"again:{self.signature()}"

    def would_have_seen(self, path: str) -> bool:
        """If so, and `path` is not listed, it is gone."""
        if path in self.archives and path not in self.scanned:
            return False
        for above in lineage(path):
            if above in self.failures:
                return False
            if above in self.scanned or any(re.fullmatch(p, above) for p in self.patterns):
                return True
        return False

    def absorb(self, other: "Folder") -> None:
        """Add what another source saw of the same folder."""
        sure = (self.states.keys() - self.unsure) | (other.states.keys() - other.unsure)
        self.unsure = (self.unsure | other.unsure) - sure
        self.depth = max(self.depth, other.depth)
        self.states |= other.states
        self.named |= other.named
        self.sidecars |= other.sidecars
        self.checkpoint_bytes |= other.checkpoint_bytes
        self.failures |= other.failures
        self.archives |= other.archives
        self.scanned |= other.scanned
        self.patterns |= other.patterns

    def load_spooled(self) -> None:
        """Take in the content that a worker could not reach."""
        for files in (self.states, self.sidecars):
            for path, file in files.items():
                if isinstance(file.location, Spooled):
                    files[path] = file._replace(location=file.location.load())
