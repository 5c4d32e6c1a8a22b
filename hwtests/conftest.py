import os
from datetime import datetime
from pathlib import Path

import pytest

from emu.card.supported import require_supported_tinygrad
from isa import InputError
from tests.conftest import captures_root  # noqa: F401


@pytest.fixture(scope="session")
def card():
    if os.environ.get("SQTT_HW", "0") in ("", "0"):
        pytest.skip("set SQTT_HW=1 to trace microbenchmarks on a card")
    simd = os.environ.get("SQTT_SIMD_SEL", "0")
    try:
        require_supported_tinygrad()
        from emu.card.live import Card

        if not simd.isdecimal():
            raise InputError(f"SQTT_SIMD_SEL must be the number of a SIMD, and is {simd!r}")
        return Card(int(simd))
    except InputError as error:
        pytest.exit(f"SQTT_HW is set, but {error}", pytest.ExitCode.TESTS_FAILED)


@pytest.fixture(scope="session")
def saved_captures(card):
    """A new folder each time, since a capture from a card is never overwritten."""
    return Path(os.environ.get("SQTT_HW_OUT", "out/captures"), f"{card.target.name}-{datetime.now():%Y%m%d-%H%M%S}")
