import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.device.hsa import Packet
from emu.hosts.hsa.api import HsaError
from emu.hosts.hsa.packets import BarrierPacket, KernelPacket, completion_of, parse
from emu.hosts.hsa.signals import Condition, Wait
from tests.emu.hosts.hsa.fuzzing import SEEDS, check


def test_each_kind_of_packet():
    assert [parse(seed) for seed in SEEDS] == [
        KernelPacket(Packet((20, 8, 2), (8, 4, 2), 512, 16, 0x8000), 0x7000),
        BarrierPacket((Wait(0x40), Wait(0x80)), True),
        BarrierPacket((Wait(0x40), Wait(0x80)), False),
        BarrierPacket((Wait(0x40, Condition.LESS, -3),), True),
    ]
    assert [completion_of(seed) for seed in SEEDS] == [0x9000, 0x9000, 0, 0x9000]


def test_sizes_past_the_last_dimension_are_ignored():
    assert parse(SEEDS[0][:2] + b"\1" + SEEDS[0][3:]).launch[:2] == ((20, 1, 1), (8, 1, 1))


@pytest.mark.parametrize(("header", "message"), [(b"\4", "type 4"), (b"\0\0\1", "format 1"), (b"\2", "no dimensions")])
def test_a_packet_that_cannot_be_run_is_named(header, message):
    with pytest.raises(HsaError, match=message):
        parse(header.ljust(64, b"\0"))


@settings(max_examples=600)
@given(st.sampled_from(SEEDS), st.dictionaries(st.integers(0, 63), st.integers(0, 255), max_size=6))
def test_damaged_packets(seed, damage):
    check(bytes(damage.get(place, byte) for place, byte in enumerate(seed)))
