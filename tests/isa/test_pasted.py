"""Listings of other tools."""

import pytest

import isa
from tests.isa.programs import RADV, RGA

pytestmark = pytest.mark.filterwarnings("ignore:.*a listing has no kernel descriptor")


def words(kernel):
    code = b"".join(each.code for each in kernel.program.instructions)
    return " ".join(code[at : at + 4][::-1].hex() for at in range(0, len(code), 4))


def test_radvs_listing_gives_the_words_of_its_comments():
    assert words(isa.assemble(RADV).kernel()) == "bf800000 " * 5 + "7e0a391a bfa10000 bfb00000"


def test_rgas_listing_states_its_generation_and_wave_size():
    kernel = isa.assemble(RGA).kernel()
    assert (words(kernel), kernel.descriptor.wave_size) == ("b0802006 360000ff 000003ff bfb00000", 64)
    assert isa.assemble(RGA.replace("GFX11", "GFX12"), arch="gfx1201").target.name == "gfx1201"


def test_a_line_in_rgas_own_syntax_is_taken_from_its_comment():
    with pytest.warns(UserWarning, match=":6: .*the bytes in its comment are used"):
        kernel = isa.assemble(RGA.replace("lit(0x000003ff), v0", "its own words")).kernel()
    assert words(kernel) == "b0802006 360000ff 000003ff bfb00000"
