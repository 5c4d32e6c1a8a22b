"""Hatchling, with a hook that puts the compiled loops' bitcode in a wheel. An editable installation gets none."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """Making the bitcode runs rdnasim."""
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    return [*build.get_requires_for_build_wheel(config_settings), *project["dependencies"]]


class BitcodeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        folder = Path(self._scratch.name, "bitcode")
        # With an empty cache, and the JIT on, every loop that runs is compiled.
        settings = {"RDNASIM_CACHE": str(folder.with_name("cache")), "NUMBA_DISABLE_JIT": "0"}
        command = [sys.executable, "-B", "-m", "wheelbuild.loops", folder]
        subprocess.run(command, cwd=self.root, env=os.environ | settings, check=True)
        build_data["force_include"][str(folder)] = "_rdnasim/jit/bitcode"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
