"""MODE, the other hardware registers, and the clocks."""

from functools import partial
from itertools import product

import numpy as np
import pytest

from emu import GuestFault
from tests.emu.semantics.bench import (
    EXEC,
    FAMILIES,
    INSTRUCTION_SETS,
    SCC,
    VCC,
    barrier,
    check,
    covers,
    is_rdna4,
    mask_of,
    on_every_wave,
    run,
    states,
)
from tests.emu.semantics.exact import F16, F32, Env, real
from tests.emu.semantics.integer_references import digits, packed

MODE, STATUS, STATE_PRIV, GPR_ALLOC, LDS_ALLOC, MEMORY_BASES, HW_ID1, CYCLES = 1, 2, 4, 5, 6, 15, 23, 29
FIELDS = [(0, 32), (0, 1), (0, 4), (2, 2), (4, 4), (3, 7), (8, 2), (23, 1), (20, 12), (31, 1)]  # first bit, and size


def with_field(arch, mode, first, size, value):
    """MODE after a write. Its reserved bits stay 0."""
    named = [*range(8), 23, 24, 27] if is_rdna4(arch) else [*range(22), 23, 27]
    bits = list(digits(mode, 32)[::-1])
    bits[first : first + size] = digits(value, size)[::-1]
    return sum(int(bits[number]) << number for number in named)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers("s_{getreg,setreg,setreg_imm32}_b32 s_{round,denorm}_mode")
def test_fields_of_mode(arch):
    """Each case starts from the MODE in s8, and then writes s9 or a constant to a field, or reads one."""

    def written(first, size, constant, state):
        state["s"][0] = with_field(arch, int(state["s"][8]), first, size, constant or int(state["s"][9]))

    def read(first, size, state):
        state["s"][0] = (with_field(arch, 0, 0, 32, int(state["s"][8])) >> first) % 2**size

    writes = {"s_round_mode 0x69": (0, 4, 0x69), "s_denorm_mode 0x96": (4, 4, 0x96)}
    for first, size in FIELDS:
        writes[f"s_setreg_b32 hwreg({MODE}, {first}, {size}), s9"] = first, size, None
        writes[f"s_setreg_imm32_b32 hwreg({MODE}, {first}, {size}), 0xdeadbea5"] = first, size, 0xDEADBEA5
    cases = [(f"{line}\ns_getreg_b32 s0, hwreg({MODE})", partial(written, *field)) for line, field in writes.items()]
    cases += [
        (f"s_getreg_b32 s0, hwreg({MODE}, {first}, {size})", partial(read, first, size)) for first, size in FIELDS
    ]
    cases = [(f"s_setreg_b32 hwreg({MODE}), s8\n{text}", model) for text, model in cases]
    check(cases, states(len(cases), 8, rng=np.random.default_rng(1)), arch)


# Sums that tell the rounding modes apart, and the flushing of sources from that of results.
ADDENDS = {
    F32: [(0x3F800000, 0x33C00000), (0xBF800000, 0xB3C00000), (1, 1), (0x00800000, 1), (0x00800001, 0x80800000)],
    F16: [(0x3C00, 0x1200), (0xBC00, 0x9200), (1, 1), (0x0400, 1), (0x0401, 0x8400), (0x7BFF, 0x7BFF)],
}
ADD = """
    v_lshlrev_b32 v1, 4, v0
    global_load_b128 v[4:7], v1, s[4:5]
    v_add_f32 v4, v4, v5
    v_add_f16 v5, v6, v7
    v_and_b32 v5, 0xffff, v5
"""


def addends(copies):
    """[copy, lane]: two f32, and two f16."""
    return np.tile(np.hstack([np.resize(ADDENDS[kind], (32, 2)) for kind in (F32, F16)]).astype(np.uint32), (copies, 1))


def sums(arch, mode):
    def total(kind, pair):
        env = Env(mode, is_rdna4(arch), kind)
        return env.add(*(env.source(real(kind, bits)) for bits in pair)).bits

    return [[total(F32, row[:2]), total(F16, row[2:])] for row in addends(1).tolist()]


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize("fields", [(0, 0, 0, 0, 0), (1, 2, 3, 1, 0), (2, 3, 1, 2, 0), (3, 0, 2, 3, 1)], ids=str)
def test_each_workgroup_starts_in_the_descriptors_mode(arch, fields):
    """Whatever the one before it left there."""
    settings = dict(
        zip(("round_mode_32", "round_mode_16_64", "denorm_mode_32", "denorm_mode_16_64"), fields, strict=False)
    )
    directives = {f"float_{name}": value for name, value in settings.items()} | {"fp16_overflow": fields[4]}
    mode = packed(fields[:4], 2) | (fields[4] << 23)
    if not is_rdna4(arch):
        directives |= {"dx10_clamp": fields[0] % 2, "ieee_mode": fields[0] // 2}
        mode |= fields[0] << 8
    directives |= {"next_free_vgpr": 8, "next_free_sgpr": 8, "wavefront_size32": 1}
    directives |= {"user_sgpr_kernarg_segment_ptr": 1, "kernarg_size": 16}
    text = f"""
        add: s_load_b128 s[4:7], s[0:1], 0
        {ADD}
        s_getreg_b32 s0, hwreg({MODE})
        v_mov_b32 v6, s0
        global_store_b96 v1, v[4:6], s[6:7]
        s_setreg_imm32_b32 hwreg({MODE}), {~mode & 0x8003FF}
        s_endpgm
        .rodata
        .amdhsa_kernel add
    """
    text += "".join(f".amdhsa_{name} {value}\n" for name, value in directives.items()) + ".end_amdhsa_kernel"
    run(text, addends(1), out := np.zeros((32, 4), np.uint32), arch=arch, grid=3)
    assert out[:, :3].tolist() == [[*pair, mode] for pair in sums(arch, mode)]


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize("setter", ["s_setreg_b32 hwreg(1, 0, 8), s8", "fields"])
def test_waves_in_different_modes_share_an_instruction(arch, setter):
    modes = [0xF0, 0x09, 0x96, 0x6F, 0xF0]
    choices = "".join(
        f"s_cmp_eq_u32 s8, {mode}\ns_cbranch_scc0 not_{mode}\ns_round_mode {mode % 16}\ns_denorm_mode {mode // 16}\n"
        f"not_{mode}:\n"
        for mode in set(modes)
    )
    text = f"""
        s_load_b128 s[4:7], s[0:1], 0
        v_readfirstlane_b32 s8, v0
        s_lshr_b32 s8, s8, 3
        s_load_b32 s8, s[6:7], s8
        {choices if setter == "fields" else setter}
        {barrier(arch)}
        {ADD}
        global_store_b64 v1, v[4:5], s[4:5]
        s_endpgm
    """
    run(text, data := addends(len(modes)), np.array(modes, np.uint32), arch=arch, block=32 * len(modes))
    assert data[:, :2].tolist() == [pair for mode in modes for pair in sums(arch, mode)]


@on_every_wave
def test_status_follows_scc_vcc_and_exec(arch, lanes):
    def model(state):
        state["s"][:3] = state["s"][SCC], not mask_of(state).any(), not mask_of(state, VCC).any()

    fields = [(STATE_PRIV, 9) if is_rdna4(arch) else (STATUS, 0), (STATUS, 9), (STATUS, 10)]
    text = "\n".join(f"s_getreg_b32 s{n}, hwreg({register}, {bit}, 1)" for n, (register, bit) in enumerate(fields))
    before = states(1, 32, lanes=lanes, rng=np.random.default_rng(2))
    before["s"][:, 0, [VCC, VCC + 1, EXEC, EXEC + 1, SCC]] = list(product((0, 1), repeat=5))
    check([(text, model)], before, arch)


def of_each_wave(lines, arch, waves=1, **options):
    """[wave]: what these lines leave in s4 to s7, and the run."""
    moves = "\n".join(f"v_mov_b32 v{n}, s{n}" for n in range(4, 8))
    text = (
        f"s_load_b64 s[2:3], s[0:1], 0\n{lines}\n{moves}\nv_lshlrev_b32 v0, 4, v0\nglobal_store_b128 v0, v[4:7], s[2:3]"
    )
    out = np.zeros((32 * waves, 4), np.uint32)
    result = run(f"{text}\ns_endpgm", out, arch=arch, block=32 * waves, **options)
    return out[::32].tolist(), result


@pytest.mark.parametrize("arch", FAMILIES)
def test_a_wave_can_ask_what_it_was_given(arch):
    lines = f"""
        v_mov_b32 v47, 0
        s_getreg_b32 s4, hwreg({GPR_ALLOC}, 12, 8)
        s_getreg_b32 s5, hwreg({LDS_ALLOC}, 12, 9)
        s_getreg_b32 s6, hwreg({STATUS}, 11, 1)
        s_getreg_b32 s7, hwreg({HW_ID1})
    """
    for waves in (1, 20):
        seen, _ = of_each_wave(lines, arch, waves, lds_bytes=2049)
        assert {(4 * (vgprs + 1), 256 * lds, in_group) for vgprs, lds, in_group, _ in seen} == {(48, 3072, waves > 1)}
        assert len({place for *_, place in seen}) == waves


def test_rdna3_has_the_apertures_in_a_register():
    lines = (
        f"s_mov_b64 s[4:5], src_private_base\ns_mov_b64 s[6:7], src_shared_base\ns_getreg_b32 s4, hwreg({MEMORY_BASES})"
    )
    [(bases, private, _, shared)], _ = of_each_wave(lines, "gfx1100")
    assert private != shared
    assert (bases % 65536 << 16, bases >> 16 << 16) == (private, shared)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@pytest.mark.parametrize(
    ("line", "ticks"),
    [
        (f"s_getreg_b32 s4, hwreg({CYCLES})", 1000),
        ("s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME)", 40),
        ("s_sendmsg_rtn_b64 s[4:5], sendmsg(MSG_RTN_GET_REALTIME)", 40),
    ],
)
def test_clocks(arch, line, ticks):
    """An instruction counts as a cycle, at 2.5 GHz, and real time is at 100 MHz."""
    wait = "s_mov_b32 s8, 498\nagain: s_sub_u32 s8, s8, 1\ns_cbranch_scc0 again"
    [(after, high, before, _)], result = of_each_wave(
        f"s_mov_b32 s5, 7\n{line}\ns_mov_b32 s6, s4\n{wait}\n{line}", arch
    )
    assert after - before in (ticks, ticks + 1)
    assert high == (0 if "b64" in line else 7)
    assert result.inexact == (line.split()[0],)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers("s_sendmsg_rtn_b{32,64}")
def test_messages_that_return(arch):
    """The wave has run for less than a second, and is on queue 0."""

    def model(size, state):
        state["s"][:size] = 0

    cases = [
        ("s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)", partial(model, 1)),
        ("s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)\ns_bfe_u32 s0, s0, 0x6001a", partial(model, 2)),
    ]
    before = states(len(cases), rng=np.random.default_rng(3))
    before["s"][..., SCC] = 0
    check(cases, before, arch)


@pytest.mark.parametrize(
    ("arch", "register"), [("gfx1100", "TRAPSTS"), ("gfx1201", "EXCP_FLAG_USER"), ("gfx1201", "WAVE_SCHED_MODE")]
)
def test_exception_flags_and_the_scheduling_mode_can_be_set_and_leave_mode_alone(arch, register):
    lines = f"""
        s_getreg_b32 s4, hwreg({MODE})
        s_setreg_imm32_b32 hwreg(HW_REG_{register}, 0, 2), 2
        s_getreg_b32 s5, hwreg({MODE})
    """
    [(before, after, *_)], _ = of_each_wave(lines, arch)
    assert before == after != 0


def test_reading_mode_is_exact():
    assert of_each_wave(f"s_getreg_b32 s4, hwreg({MODE})", "gfx1100")[1].inexact == ()


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"s_setreg_b32 hwreg({STATUS}), s4", "register 2 cannot be set"),
        ("s_getreg_b32 s4, hwreg(20)", "register 20 is not modelled"),
        ("s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_TBA)", "only the real time and the doorbell"),
    ],
)
def test_other_registers_stop_the_run(arch, line, reason):
    with pytest.raises(GuestFault, match=f"{line.split()[0]}.*{reason}"):
        of_each_wave(line, arch)
