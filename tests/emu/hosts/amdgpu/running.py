"""Running the programs beside this file, on an emulated card or on lavapipe."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from ctypes.util import find_library
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.parts import require

ROOT = Path(__file__).parents[4]
LAVAPIPE = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))


class Outcome(NamedTuple):
    status: int
    errors: str
    results: dict
    summary: dict


def require_vulkan():
    parts = (
        LAVAPIPE,
        find_library("vulkan_radeon"),
        shutil.which("glslangValidator"),
        importlib.util.find_spec("vulkan"),
    )
    require(all(parts), "needs RADV, lavapipe and glslang, which .ci/parts/vulkan installs, and the vulkan package")


def run(module, *names, gpu=None, family=0, options=()):
    """On lavapipe if no card is named."""
    with tempfile.TemporaryDirectory() as folder:
        results, summary = Path(folder, "results.npz"), Path(folder, "summary.json")
        command = [sys.executable, "-m", f"tests.emu.hosts.amdgpu.{module}", results, str(family), *names]
        if gpu:
            command = [
                sys.executable,
                "-m",
                "emu.cli",
                "exec",
                "--gpu",
                gpu,
                "--summary",
                summary,
                *options,
                "--",
                *command,
            ]
        environment = os.environ | {"VK_ICD_FILENAMES": str(LAVAPIPE[0]), "XDG_RUNTIME_DIR": folder}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
        arrays = dict(np.load(results)) if results.exists() else {}
        return Outcome(done.returncode, done.stderr, arrays, json.loads(summary.read_bytes()) if gpu else {})
