"""What the executor tells the timing model."""

from collections import Counter

import numpy as np
import pytest

import isa
from emu import paths
from emu.codegen.state import ACCESS
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine.digest import WORKSPACE, digest_banks, digest_lines
from emu.engine.executor import Executor


def paths_of(code, **options):
    kernel = isa.assemble(f"{code}\ns_endpgm", **options).kernel()
    with DeviceState.for_kernel(kernel).launching(kernel, [np.zeros(1 << 16, np.uint8)], LaunchOptions()) as launch:
        executor = Executor(launch)
        recorded = executor.open(1)
        executor.start_groups()
    return recorded.steps[0, 0, : recorded.written[0, 0]], recorded.lines[0, 0]


def steps_of(code, **options):
    return paths_of(code, **options)[0]


def strided(stride, access, **options):
    """The access's step, and its entries."""
    steps, lines = paths_of(f"s_load_b64 s[0:1], s[0:1], 0\nv_mul_u32_u24 v0, {stride}, v0\n{access}", **options)
    return steps[-2], [paths.entry_of(steps[-2], lines, index) for index in range(steps[-2]["lines"])]


@pytest.mark.parametrize(
    ("stride", "access", "lines"),
    [
        (0, "global_load_b32 v1, v0, s[0:1]", [0]),
        (4, "global_load_b32 v1, v0, s[0:1]", [0]),
        (4, "global_store_b32 v0, v0, s[0:1] offset:2", [0, 1]),
        (16, "global_load_b128 v[4:7], v0, s[0:1]", [0, 1, 2, 3]),
        (1024, "global_load_u8 v1, v0, s[0:1]", list(range(0, 256, 8))),
        (128, "v_and_b32 v0, 0x480, v0\nglobal_load_b32 v1, v0, s[0:1]", [0, 1, 8, 9]),
        (1, "v_mul_u32_u24 v0, v0, v0\nv_lshlrev_b32 v0, 2, v0\nglobal_load_b32 v1, v0, s[0:1]", None),
    ],
)
def test_cache_lines(stride, access, lines):
    step, entries = strided(stride, access)
    assert step["flags"] == paths.HAS_DIGEST
    squares = sorted({4 * lane**2 // 128 for lane in range(32)})
    assert [paths.address_in(entry) % (1 << 16) // 128 for entry in entries] == (lines or squares)


@pytest.mark.parametrize(
    ("stride", "access", "covered", "turns"),
    [
        (4, "global_store_b32 v0, v0, s[0:1] offset:4", [124, 4], 1),
        (4, "global_store_b32 v0, v0, s[0:1] offset:1", [0, 0], 1),
        (2, "global_store_b16 v0, v0, s[0:1]", [64], 1),
        (8, "global_store_b32 v0, v0, s[0:1]", [64, 64], 1),
        (0, "global_atomic_add_u32 v0, v0, s[0:1]", [4], 32),
        (4, "v_and_b32 v0, 12, v0\nglobal_atomic_add_u32 v0, v0, s[0:1]", [16], 8),
    ],
)
def test_what_a_write_covers_and_how_many_lanes_meet(stride, access, covered, turns):
    entries = strided(stride, access)[1]
    assert [paths.covered_in(entry) for entry in entries] == covered
    assert paths.turns_in(entries[0]) == turns


def test_a_wave_stops_before_its_lines_overrun_their_ring():
    gather = "global_load_b32 v1, v0, s[0:1]"
    steps, lines = paths_of(f"s_load_b64 s[0:1], s[0:1], 0\nv_lshlrev_b32 v0, 7, v0\nagain: {gather}\ns_branch again")
    assert len(lines) - paths.MOST_LINES < steps["lines"].sum() <= len(lines)


@pytest.mark.parametrize(
    ("stride", "access", "options", "passes", "conflicts"),
    [
        (0, "ds_load_b32 v1, v0", {}, 1, 0),
        (4, "ds_load_b32 v1, v0", {}, 1, 0),
        (8, "ds_load_b32 v1, v0", {}, 2, 1),
        (128, "ds_store_b32 v0, v0", {}, 32, 31),
        (132, "ds_load_b32 v1, v0", {}, 1, 0),
        (128, "v_and_b32 v0, 0x180, v0\nds_load_b32 v1, v0", {}, 4, 3),
        (8, "ds_load_b64 v[2:3], v0", {}, 2, 0),
        (4, "ds_load_2addr_b32 v[2:3], v0 offset1:1", {}, 2, 0),
        (16, "ds_load_b128 v[4:7], v0", {}, 4, 0),
        (4, "ds_load_b32 v1, v0", {"wave_size": 64}, 2, 0),
        (4, "ds_add_u32 v0, v0", {}, 1, 0),
        (0, "ds_add_u32 v0, v0", {}, 32, 31),
        (8, "v_and_b32 v0, 24, v0\nds_max_u64 v0, v[2:3]", {}, 8, 6),
        # Lanes 0 and 4 meet in a bank. They share a phase on RDNA4 only.
        (32, "s_mov_b32 exec_lo, 0x11\nds_load_b128 v[4:7], v0", {}, 2, 0),
        (32, "s_mov_b32 exec_lo, 0x11\nds_load_b128 v[4:7], v0", {"arch": "gfx1201"}, 2, 1),
    ],
)
def test_lds_banks(stride, access, options, passes, conflicts):
    step, _ = strided(stride, access, **options)
    assert (step["flags"], step["passes"], step["conflicts"]) == (paths.HAS_DIGEST | paths.IN_LDS, passes, conflicts)


@pytest.mark.parametrize("size", [1, 2, 4, 8, 12, 16])
def test_the_digest_of_any_lanes_agrees_with_sets_of_bytes(size):
    dice, access, step = (
        np.random.default_rng(size),
        np.zeros(1, ACCESS).view(np.recarray)[0],
        np.zeros(1, paths.STEP).view(np.recarray)[0],
    )
    ring, workspace = np.zeros(paths.MOST_LINES, np.int64), np.zeros(WORKSPACE, np.int64)
    width = 32 if size <= 4 else 16 if size == 8 else 8
    for _ in range(30):
        steps = np.repeat(dice.choice([0, size, size, 2 * size, -size, 128, 300 * size], 8), 8)
        addresses, active = (
            20_000 * size + np.cumsum(steps),
            np.flatnonzero(dice.random(64) < dice.choice([0.2, 0.9, 1])),
        )
        access.addresses[:], access.lds_addresses[0], access.bytes, access.lds_parts = addresses, addresses, size, 1
        access.lanes = access.lds_lanes = np.bitwise_or.reduce(1 << active)
        wanted = [(lane // width, addresses[lane] + byte) for lane in active for byte in range(size)]
        digest_lines(access, step, ring, workspace)
        assert sorted(paths.address_in(ring[: step.lines]) // 128) == sorted({byte // 128 for _, byte in wanted})
        assert step.lookups == len({(phase, byte // 128) for phase, byte in wanted})
        if size >= 4:
            assert sum(map(paths.covered_in, ring[: step.lines])) == len({byte for _, byte in wanted})
        digest_banks(access, step, 12, workspace)
        depths = Counter((phase, dword % 32) for phase, dword in {(n // width, addresses[n] // 4) for n in active})
        assert step.passes == sum(max(depths[phase, bank] for bank in range(32)) for phase in range(64 // width))


def test_branches_and_empty_exec():
    steps = steps_of("s_cbranch_execz 1\ns_mov_b32 exec_lo, 0\ns_cbranch_execz 1\ns_nop 0\nv_nop")
    assert steps["instruction"].tolist() == [0, 1, 2, 4, 5]
    assert steps["flags"][:4].tolist() == [0, 0, paths.EXEC_ZERO | paths.BRANCH_TAKEN, paths.EXEC_ZERO]
