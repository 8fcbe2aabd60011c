"""A cache of the bundled models' headers, and of what their SQL refers to.

Parsing them would double a small first ingest. So building the wheel caches the results under a
digest of each text, and a build parses only the texts that the cache lacks.
"""

import hashlib
import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

from warehouse import header
from warehouse.build.references import Mention, References

CACHE = Path(__file__).with_name("parsed_models.json")
_PARSERS = (Path(header.__file__), Path(__file__).with_name("sql_parser.py"))


class ParseCache:
    def __init__(self) -> None:
        """A checkout may have no cache, and this is then empty."""
        self._entries = json.loads(CACHE.read_bytes()) if CACHE.exists() else {}
        self._parsers = hashlib.sha256(b"".join(path.read_bytes() for path in _PARSERS))

    def header(self, text: str) -> dict[str, Any] | None:
        entry = self._entries.get(self._key(text))
        return entry and entry["header"]

    def references(self, text: str) -> References | None:
        if not (entry := self._entries.get(self._key(text))):
            return None
        tables, variables, *others = entry["references"]
        return References(
            list(map(Mention._make, tables)), list(map(Mention._make, variables)), *others
        )

    def write(self, by_text: dict[str, tuple[dict[str, Any], References]]) -> None:
        """Replace the cache with these headers and references."""
        self._entries = {
            self._key(text): {"header": fields, "references": astuple(references)}
            for text, (fields, references) in by_text.items()
        }
        CACHE.write_text(json.dumps(self._entries), encoding="utf-8")

    def _key(self, text: str) -> str:
        """A key covers the parsers' source too, so that no result of an older parser is used."""
        digest = self._parsers.copy()
        digest.update(text.encode())
        return digest.hexdigest()[:32]
