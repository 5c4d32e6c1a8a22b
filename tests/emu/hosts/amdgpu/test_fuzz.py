"""Damaged command buffers and descriptors. These need no driver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.hosts.amdgpu.packets import PacketType
from isa import InputError
from tests.emu.hosts.amdgpu import fuzzing
from tests.emu.hosts.amdgpu.fuzzing import COMMANDS, DESCRIPTOR_SEEDS, PACKET_SEEDS, READ_ONLY, packet

CHANGES = st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), min_size=1, max_size=6)


def changed(seed, changes):
    data = bytearray(seed)
    for place, value in changes:
        data[place % len(data)] = value
    return bytes(data)


def test_the_seeds_do_something():
    outcomes = [fuzzing.execute(seed) for seed in PACKET_SEEDS]
    assert [dispatch.grid for dispatches, _ in outcomes for dispatch in dispatches] == [(2, 1, 1), (3, 2, 1)]
    assert outcomes[2][1].view(np.uint32)[:19].tolist() == [7] * 18 + [0]
    written = [bool(fuzzing.access(seed).any()) for seed in DESCRIPTOR_SEEDS]
    assert written == ["store" in text or "atomic" in text for text in fuzzing.ACCESSES for _ in range(2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (packet(0xEE, 0), "the PM4 packet with opcode 0xee at 0x10000: it is not one that rdnasim executes"),
        (packet(PacketType.DISPATCH_DIRECT, 1, 1), "it cannot have 2 dwords"),
        (packet(PacketType.DISPATCH_DIRECT, 1, 1, 1, 1), "there is no shader at address 0x0"),
        (packet(PacketType.WRITE_DATA, 5 << 8, READ_ONLY, 0, 1), "that is read-only"),
        (packet(PacketType.NOP, 0, 0)[:-4], "runs past the end"),
        (packet(PacketType.INDIRECT_BUFFER, COMMANDS, 0, 4), "too deeply"),
        (packet(PacketType.INDIRECT_BUFFER, COMMANDS, 0, 1 << 20 | 4), "chained to itself"),
    ],
)
def test_a_bad_packet_is_named(data, message):
    with pytest.raises(InputError, match=message):
        fuzzing.execute(data)


@settings(max_examples=400)
@given(st.sampled_from(PACKET_SEEDS), CHANGES)
def test_any_command_buffer_is_executed_or_refused(seed, changes):
    fuzzing.check_packets(changed(seed, changes))


@settings(max_examples=300)
@given(st.sampled_from(DESCRIPTOR_SEEDS), CHANGES)
def test_no_descriptor_reaches_past_the_cards_memory(seed, changes):
    fuzzing.check_descriptors(changed(seed, changes))
