"""Builds the page into the wheel, so that an install from a wheel needs no Node."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # A checkout builds the page itself.
            return
        if not (npm := shutil.which("npm")):
            self.app.display_warning("npm was not found, so this install has the terminal product and no page.")
            return
        # In a copy, so that the checkout's own node_modules and page are neither used nor disturbed.
        self._scratch = tempfile.TemporaryDirectory(prefix="surefoot-page-")
        ui, page = Path(self._scratch.name, "ui"), Path(self._scratch.name, "page")
        shutil.copytree(Path(self.root, "ui"), ui, ignore=shutil.ignore_patterns("node_modules"))
        try:
            subprocess.run([npm, "ci", "--include=dev", "--ignore-scripts"], cwd=ui, check=True)
            subprocess.run([npm, "run", "build", "--", "--outDir", str(page)], cwd=ui, check=True)
        except subprocess.CalledProcessError:
            raise RuntimeError(
                "The page could not be built; npm's output is above. It needs Node.js 20.19 or newer. "
                "To install without the page, take npm off the PATH."
            ) from None
        build_data["force_include"][str(page)] = "surefoot/web/static"
