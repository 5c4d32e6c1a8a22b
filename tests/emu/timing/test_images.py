"""The time of image instructions."""

import pytest

import emu
import isa
from tests.emu.timing.programs import loop

UNBOUND = "".join(f"s_mov_b64 s[{n}:{n + 1}], 0\n" for n in range(12, 24, 2))  # descriptors that reach no memory
COMPUTE_UNITS, WAVES, TURNS, AT_ONCE = 64, 1024, 8, 4


def lanes_a_cycle(instruction, wave_size):
    body = "".join(f"{instruction.format(2 + n)} dmask:0x1 dim:SQ_RSRC_IMG_2D\n" for n in range(AT_ONCE))
    text = UNBOUND + loop(f"{body}s_wait_samplecnt 0\ns_wait_loadcnt 0", TURNS)
    kernel = isa.assemble(text, arch="gfx1201", wave_size=wave_size)
    cycles = emu.run(kernel, grid=WAVES, gpu="9070xt", trace=False).cycles
    return WAVES * wave_size * TURNS * AT_ONCE / cycles / COMPUTE_UNITS


@pytest.mark.parametrize("wave_size", [32, 64])
def test_samples_reach_the_data_sheets_texture_rate_and_loads_pass_it(wave_size):
    """AMD gives an RX 9070 XT 256 texture units."""
    assert (
        0.75
        < lanes_a_cycle("image_sample_lz v{}, [v0, v0], s[12:19], s[20:23]", wave_size) / (256 / COMPUTE_UNITS)
        <= 1
    )
    assert lanes_a_cycle("image_load v{}, [v0, v0], s[12:19]", wave_size) > 6
