"""Puts the parsed bundled models, and their empty database, into a wheel or an editable install."""

import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Prebuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run([sys.executable, "-m", "scripts.prebuild"], cwd=self.root, check=True)
