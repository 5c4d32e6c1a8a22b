"""From tokens to instructions, in sound traces and damaged ones."""

from dataclasses import replace

import numpy as np
import pytest

import isa
from sqtt import Kind, TraceWarning, decode
from sqtt.layout import Place
from tests.sqtt.traces import (
    BASE,
    LOOP,
    LOOP_LIFETIME,
    LOOP_PATH,
    LOOP_TOKENS,
    SALU,
    TAKEN,
    VALU,
    WAIT,
    capture_of,
    event,
    wave_events,
)

pytestmark = pytest.mark.filterwarnings("error::sqtt.TraceWarning")


def waves_with_warning(capture, match):
    with pytest.warns(TraceWarning) as caught:
        waves = capture.waves
    assert any(match in str(warning.message) for warning in caught), capture.problems
    return waves


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_branches_and_hints(arch):
    capture = capture_of(wave_events(), wave_events(start=103, slot=5), arch=arch)
    assert [(wave.slot, wave.path().tolist()) for wave in capture.waves] == [(0, LOOP_PATH), (5, LOOP_PATH)]
    assert capture.cycles == LOOP_LIFETIME + 3


def test_an_immediate_mask_moves_several_waves():
    waves = [wave_events([], slot=slot, ends=False) for slot in (1, 2)]
    ends = [event(130, Kind.WAVE_END, slot=slot) for slot in (1, 2)]
    capture = capture_of(*waves, event(120, Kind.IMMEDIATE, 0b110), *ends, text="s_nop 0\ns_endpgm")
    assert [wave.issues["cycle"].tolist() for wave in capture.waves] == [[120], [120]]


def test_another_traced_simd():
    place = Place(sa=1, wgp=2, simd=3)
    capture = capture_of(wave_events(**place._asdict()), wave_events([]), traced=place)
    assert [(wave.place, wave.path().tolist()) for wave in capture.waves] == [(place, LOOP_PATH)]
    assert len(capture.wave_table) == 2


def test_an_unlisted_op_is_data_and_the_other_simds_ops_are_nobodys():
    tokens = [(10, (Kind.INST, 127)), (0, (Kind.INST, 80)), *LOOP_TOKENS[1:]]
    (wave,) = capture_of(wave_events(tokens)).waves
    assert (wave.issues["op"][0], wave.path().tolist()) == (127, LOOP_PATH)


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1200"])
@pytest.mark.parametrize("load_base", [BASE, None])
def test_a_call_and_its_return(arch, load_base):
    text = "s_call_b64 s[4:5], helper\ns_nop 0\ns_endpgm\nhelper: v_mov_b32 v0, 0\ns_setpc_b64 s[4:5]"
    entry, jump = (BASE + isa.assemble(text, arch=arch).kernel().entry_address) // 4, (Kind.INST, 5)
    tokens = [(9, jump), (2, (Kind.NEW_PC, entry + 3)), (9, VALU), (1, jump), (2, (Kind.NEW_PC, entry + 1)), (9, WAIT)]
    capture = replace(capture_of(wave_events(tokens), text=text, arch=arch), load_base=load_base)
    assert capture.waves[0].path().tolist() == [0, 3, 4, 1, 2]


CALLS = """
    s_call_b64 s[4:5], helper
    s_swappc_b64 s[4:5], s[6:7]
    s_nop 0
    s_endpgm
helper:
    v_mov_b32 v0, 0
    s_setpc_b64 s[4:5]
"""
JUMP, TRAP, RETURN = (Kind.INST, 5), (Kind.INST, 6), (Kind.INST, 117)


def new_pc(text, index, arch):
    return Kind.NEW_PC, (BASE + isa.assemble(text, arch=arch).kernel().program.instructions[index].address) // 4


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("lateness", range(5))
@pytest.mark.parametrize("piece_bytes", [3, 4096])
def test_a_late_new_pc_belongs_to_the_jump_before_it(arch, lateness, piece_bytes, monkeypatch):
    monkeypatch.setattr("sqtt.tokens.PIECE_BYTES", piece_bytes)
    issues = [JUMP, VALU, JUMP, JUMP, VALU, JUMP, WAIT]
    arrivals = [(at + lateness + 0.5, new_pc(CALLS, to, arch)) for at, to in [(0, 4), (2, 1), (3, 4), (5, 2)]]
    tokens = [(3, token) for _, token in sorted([*enumerate(issues), *arrivals])]
    waves = [wave_events(tokens), wave_events(tokens, start=101, slot=3), wave_events(tokens, start=200)]
    capture = capture_of(*waves, text=CALLS, arch=arch)
    assert [wave.path().tolist() for wave in capture.waves] == [[0, 4, 5, 1, 4, 5, 2, 3]] * 3


def test_a_jump_takes_no_new_pc_of_the_next_wave_or_of_a_later_jump():
    to = [new_pc(CALLS, index, "gfx1100") for index in range(6)]
    silent = [JUMP, VALU, JUMP, WAIT]
    call_without = [JUMP, VALU, JUMP, to[2], WAIT]
    waves = (wave_events([(3, token) for token in each], start) for each, start in [(silent, 100), (call_without, 200)])
    assert [wave.path().tolist() for wave in capture_of(*waves, text=CALLS).waves] == [[0, 4, 5], [0, 4, 5, 2, 3]]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(("second", "resumes_at"), [("s_trap 3", 2), ("s_mov_b32 s0, 0", 1)])
def test_a_trap_handler_is_not_the_kernel(arch, second, resumes_at):
    text = f"v_mov_b32 v0, 0\n{second}\nv_mov_b32 v1, 0\ns_endpgm"
    elsewhere = (Kind.NEW_PC, 0x1000)
    handler = [TRAP, elsewhere, SALU, WAIT, TAKEN, JUMP, VALU, RETURN, elsewhere]
    rest = [*[SALU] * (resumes_at == 1), VALU]
    tokens = [VALU, *handler, rest[0], new_pc(text, resumes_at, arch), *rest[1:]]
    (wave,) = capture_of(wave_events([(3, token) for token in tokens]), text=text, arch=arch).waves
    assert (wave.issues["instruction"].tolist(), wave.path().tolist()) == ([0, 1, 2], [0, 1, 2, 3])


def test_a_wave_may_end_in_its_trap_handler():
    (wave,) = capture_of(wave_events([(3, SALU), (3, TRAP), (3, SALU)])).waves
    assert wave.path().tolist() == [0]


def test_gfx12_barrier_waits():
    text = "s_barrier_signal -1\ns_barrier_wait -1\ns_barrier_wait 1\ns_endpgm"
    (wave,) = capture_of(wave_events([(5, (Kind.INST, 122)), (5, WAIT)]), text=text, arch="gfx1200").waves
    assert wave.issues["instruction"].tolist() == [0, 2]


@pytest.mark.parametrize("exclude", [[Kind.VALUINST], [Kind.IMMEDIATE, Kind.IMM_ONE]])
def test_token_kinds_that_were_left_out(exclude):
    assert capture_of(exclude=exclude).waves[0].path().tolist() == LOOP_PATH


@pytest.mark.parametrize(
    ("length", "match"), [(0, "it is empty"), (5, "cut short inside its header"), (8, "no wave starts in it")]
)
def test_nothing_but_at_most_a_header(length, match):
    capture = capture_of()
    assert waves_with_warning(replace(capture, streams={0: capture.streams[0][:length]}), match) == []


def test_a_cut_at_any_byte_keeps_what_came_before():
    whole = capture_of()
    lengths = set()
    for length in range(len(whole.streams[0].rstrip(b"\0"))):
        for wave in waves_with_warning(replace(whole, streams={0: whole.streams[0][:length]}), ""):
            assert wave.end is None
            assert np.array_equal(wave.issues, whole.waves[0].issues[: len(wave.issues)])
            lengths.add(len(wave.issues))
    assert lengths == set(range(1, len(LOOP_TOKENS) + 1))
    waves_with_warning(capture_of(wave_events(ends=False)), "cut short")


@pytest.mark.parametrize("padding", [0, 32])
def test_a_cut_does_not_put_the_code_in_doubt(padding):
    whole = capture_of()
    for length in range(len(whole.streams[0].rstrip(b"\0")) - 2):
        cut = replace(whole, streams={0: whole.streams[0][:length] + bytes(padding)})
        waves_with_warning(cut, "")
        assert not any("do not fit" in problem for problem in cut.problems)


def test_lost_packets_end_the_known_path_of_running_waves_only():
    capture = capture_of(wave_events([(10, SALU), (600, VALU), (1, WAIT)]), wave_events(start=800))
    tokens = decode(capture.streams[0])
    tokens.bits[tokens.kind == Kind.TIMESTAMP] |= 1 << 8
    first, second = waves_with_warning(
        replace(capture, streams={0: tokens.encode()}), "lost packets, first at cycle 710"
    )
    assert first.issues["instruction"].tolist() == [0, -1, -1]
    assert second.path().tolist() == LOOP_PATH


def test_a_wave_in_a_slot_that_does_not_exist_is_left_out():
    waves = waves_with_warning(capture_of(wave_events(), wave_events(slot=20)), "no SIMD has their slot")
    assert [wave.slot for wave in waves] == [0]


def test_no_wave_on_the_traced_simd():
    capture = capture_of(wave_events([], simd=1))
    assert waves_with_warning(capture, "none of its 1 waves issued on a traced SIMD") == []
    assert capture.cycles == 4


def test_the_wrong_code():
    (wave,) = waves_with_warning(capture_of(text=LOOP.replace("s_sub_u32 s4, s4, 1", "")), "do not fit the code")
    assert wave.issues["instruction"].tolist() == [0, 1, 3] + [-1] * 7


@pytest.mark.parametrize("code", [b"", b"\x7fELF\x02\x01"])
def test_without_usable_code_the_tokens_remain(code):
    (wave,) = waves_with_warning(replace(capture_of(), code_object=code), "not matched to instructions")
    assert len(wave.issues) == len(LOOP_TOKENS)


def test_a_stream_of_another_generation():
    assert (
        waves_with_warning(replace(capture_of(), streams=capture_of(arch="gfx1200").streams), "header of gfx1100") == []
    )
