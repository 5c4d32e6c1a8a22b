import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from emu.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def captures_root():
    if not os.environ.get("SQTT_CAPTURES"):
        pytest.skip("set SQTT_CAPTURES to a folder of hardware captures")
    return Path(os.environ["SQTT_CAPTURES"])


@pytest.fixture
def cli(capsys):
    """Run `rdnasim` in this process; gives (exit status, standard output, standard error)."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
