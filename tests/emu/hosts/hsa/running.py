"""Building HIP programs, and running them as a user does."""

import os
import subprocess
import sys
from pathlib import Path

from tests.parts import require

HIPCC = os.environ.get("RDNASIM_TEST_HIPCC")
require(HIPCC, "set RDNASIM_TEST_HIPCC to the hipcc that scripts/install-hip makes")

ROOT = Path(__file__).parents[4]
RDNASIM = sys.executable, "-m", "emu.cli"


def build(source, folder, *flags):
    program = folder / source.stem
    subprocess.run([HIPCC, source, "-gline-tables-only", "-Xarch_host", "-O0", *flags, "-o", program], check=True)
    return program


def command(program, arguments, *options):
    return [*RDNASIM, "exec", *map(str, options), "--", program, *arguments.split()]


def execute(program, arguments, *options):
    return rdnasim("exec", *options, "--", program, *arguments.split())


def rdnasim(*arguments):
    return subprocess.run([*RDNASIM, *map(str, arguments)], capture_output=True, text=True, timeout=600, cwd=ROOT)
