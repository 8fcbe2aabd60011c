"""A cache of the bundled models' headers, and of what their SQL refers to.

Parsing them would double a small first ingest. So building the wheel caches the results for
each text, and a build parses only the texts that the cache lacks.
"""

import hashlib
import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

from warehouse import header
from warehouse.build.references import Mention, References

CACHE = Path(__file__).with_name("parsed_models.json")
#: The modules that parse and check a text. No result of an older version of one is used.
_PARSERS = (Path(header.__file__), *map(Path(__file__).with_name, ("sql_parser.py", "project.py")))


class ParseCache:
    def __init__(self) -> None:
        """A checkout may have no cache, and this is then empty."""
        self._parsers = hashlib.sha256(b"".join(map(Path.read_bytes, _PARSERS))).hexdigest()
        cached = json.loads(CACHE.read_bytes()) if CACHE.exists() else {}
        self._entries: dict[str, dict[str, Any]] = cached.get(self._parsers, {})

    def header(self, text: str) -> dict[str, Any] | None:
        entry = self._entries.get(text)
        return entry["header"] if entry else None

    def references(self, text: str) -> References | None:
        if not (entry := self._entries.get(text)):
            return None
        tables, variables, *others = entry["references"]
        return References(
            list(map(Mention._make, tables)), list(map(Mention._make, variables)), *others
        )

    def write(self, by_text: dict[str, tuple[dict[str, Any], References]]) -> None:
        """Replace the cache with these headers and references."""
        self._entries = {
            text: {"header": fields, "references": astuple(references)}
            for text, (fields, references) in by_text.items()
        }
        CACHE.write_text(json.dumps({self._parsers: self._entries}), encoding="utf-8")
