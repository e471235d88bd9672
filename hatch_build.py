"""The build hook that builds the manual, so that every installation has it to serve at /help/."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildManual(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Build the manual into the wheel, or into the checkout for an editable installation."""
        if version == "editable":
            self._run_mkdocs()
            return
        self._output = TemporaryDirectory()
        self._run_mkdocs("--site-dir", self._output.name)
        build_data["force_include"][self._output.name] = "portal/manual"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._output.cleanup()

    def _run_mkdocs(self, *options: str) -> None:
        # The build is not strict: a broken link fails `make lint`, but stops no installation.
        subprocess.run(
            [sys.executable, "-m", "mkdocs", "build", "--quiet", *options],
            cwd=self.root,
            env=os.environ | {"NO_MKDOCS_2_WARNING": "1"},
            check=True,
        )
