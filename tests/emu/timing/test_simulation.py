"""Whole runs: the accounts, the trace, stepping, and replay."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import emu
import isa
import sqtt
from emu import SQTTState
from emu.timing.accounting.sidecar import SIDECAR
from emu.timing.accounting.stalls import Cause
from emu.timing.chips.cores import CHIPS
from emu.tools.replay.stalls import stalls_of
from isa.classes import CLASSES, VECTOR_ALUS, Unit, classes_by_opcode
from isa.opcodes import opcode_table
from isa.targets import TARGETS
from sqtt import Kind
from sqtt.writer import retimed
from tests.sqtt.traces import without_time_tokens

# Something of every unit, in a loop longer than a path's ring.
KERNEL = """
    s_load_b64 s[8:9], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_mov_b32 s10, 40
    s_waitcnt lgkmcnt(0)
top:
    global_load_b32 v2, v1, s[8:9]
    s_waitcnt vmcnt(0)
    ds_store_b32 v1, v2
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_load_b32 v3, v1
    s_waitcnt lgkmcnt(0)
    v_rcp_f32 v4, v3
    s_delay_alu instid0(TRANS32_DEP_1)
    v_fmac_f32 v5, v4, v3
    v_add_co_u32 v6, vcc_lo, s10, v6
    s_add_i32 s10, s10, -1
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc0 top
    global_store_b32 v1, v5, s[8:9]
    s_endpgm
"""


def run(**options):
    kernel = isa.assemble(KERNEL, lds_bytes=1024).kernel()
    return emu.run(kernel, np.ones(128, np.float32), **{"grid": 300, "block": 128, **options})


@pytest.fixture(scope="module")
def capture():
    return run().capture


def issue_cycles(capture):
    return [wave.issues["cycle"].tolist() for wave in capture.waves]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_alu_opcode_has_its_timing(target):
    used = {classes_by_opcode()[name].name for name in opcode_table(target).names}
    timed = {name for name in used if CLASSES[name].unit in {*VECTOR_ALUS, Unit.SALU, Unit.SMEM}}
    assert timed <= set(CHIPS[target.instruction_set].pipes)


def test_a_chip_without_captures_claims_no_measurement():
    chip = CHIPS["rdna3.5"]
    assert {each.evidence for each in (*chip.parameters.values(), *chip.pipes.values())} == {"documented", "guessed"}


def test_every_cycle_of_a_wave_is_an_issue_or_has_one_cause(capture):
    stalls = stalls_of(capture)
    assert not stalls.inferred
    assert len(capture.waves) > 4
    for number, wave in enumerate(capture.waves):
        runs = stalls.runs[stalls.runs["wave"] == number]
        waited = np.diff([wave.start - 1, *wave.issues["cycle"], wave.end]) - 1
        assert np.bincount(runs["issue"], runs["cycles"], len(waited)).tolist() == waited.tolist()


def test_the_totals_cover_every_wave_of_the_card():
    result = run()
    table, timing = result.capture.wave_table, result._timing
    with_token = result.instructions - len(table) * (40 + 1)  # less each s_delay_alu and the s_endpgm
    assert sum(timing.stalls.values()) + with_token == (table["end"] - table["start"]).sum()
    assert timing.cycles == table["end"].max()


def test_runs_are_deterministic_and_tracing_takes_no_time(capture):
    assert run().capture.streams == capture.streams
    assert run(trace=False).cycles == capture.cycles


def test_the_trace_has_the_tokens_of_a_real_one(capture):
    tokens = capture.tokens(0)
    assert {Kind.ALUEXEC, Kind.VMEMEXEC, Kind.WAVE_READY, Kind.IMM_ONE} <= set(map(Kind, np.unique(tokens.kind)))
    neighbours = sqtt.ops.other_simd_ops(11)[tokens.of(Kind.INST).field("op")].sum()
    assert neighbours == np.count_nonzero(tokens.of(Kind.VMEMEXEC).field("source") & 1) > 0


def test_a_jump_gives_its_target():
    capture = SQTTState("s_call_b64 s[4:5], there\ns_nop 0\nthere: s_nop 1").capture
    target = capture.load_base + capture.kernel.entry_address + 8
    assert capture.tokens(0).of(Kind.NEW_PC).field("pc").tolist() == [target >> 2]


def test_the_traced_simd_and_the_tokens_can_be_chosen():
    capture = run(grid=1, traced_simd=(1, 2, 3), exclude=[Kind.ALUEXEC]).capture
    assert {wave.place for wave in capture.waves} == {(1, 2, 3)}
    assert len(capture.tokens(0).of(Kind.ALUEXEC)) == 0
    with pytest.raises(isa.InputError, match="no SIMD 4"):
        run(traced_simd=(0, 0, 4))


def test_a_cold_start_waits_for_its_code():
    warm, cold = (run(grid=1, cold=cold).capture.waves[0] for cold in (False, True))
    assert warm.issues["cycle"][0] - warm.start == 26  # as late waves of captured dispatches do
    assert cold.issues["cycle"][0] - cold.start > 300


def test_stepping_gives_the_same_trace_as_running():
    def state():
        return SQTTState(KERNEL.replace("40", "2"), np.ones(128, np.float32), block=64)

    stepped = state()
    while not stepped.done:
        before = stepped.cycle
        assert stepped.step().cycle == before + 1
    assert stepped.capture.streams == state().capture.streams
    assert stepped.cycle == stepped.capture.cycles


def test_an_instruction_passes_through_the_stages_in_order():
    state, seen = SQTTState("v_add_f32 v1, v0, v0"), []
    while not state.step().done:
        seen += [stage for stage, held in state.stages().items() for each in held if "v_add" in each.instruction]
        if seen[-1:] == ["execute"]:
            assert "v_add_f32" in repr(state)
            assert "<table>" in state._repr_html_()
    assert list(dict.fromkeys(seen)) == ["stalled", "issue", "VALU queue", "operand read", "execute", "forward"]
    assert seen.count("execute") == 5


def test_the_chart_has_a_row_for_each_issue_and_a_bar_for_each_stage():
    axes = SQTTState("v_add_f32 v1, v1, v1\n" * 2, grid=2).chart(axes=Figure().subplots())
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        f"wave {wave}: v_add_f32_e32 v1, v1, v1" for wave in (0, 0, 1, 1)
    ]
    widths = {bars.get_label(): [bar.get_width() for bar in bars] for bars in axes.containers}
    assert (widths["issue"], widths["execute"]) == ([1] * 4, [5] * 4)


def test_the_model_runs_as_plain_python_too(tmp_path):
    capture = SQTTState(KERNEL.replace("40", "1"), np.ones(512, np.float32), block=288).capture
    capture.save(tmp_path / "capture")
    script = "import emu, sqtt; print(emu.replay(sqtt.Capture.open('capture'), memory='model').streams[0].hex())"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (child.stderr, child.stdout.strip()) == ("", emu.replay(capture, memory="model").streams[0].hex())


def without_times(capture, kept=lambda tokens: np.zeros(len(tokens), bool)):
    """Each token but the `kept` ones takes the cycle of the one before."""
    streams = {}
    for engine in capture.streams:
        tokens = without_time_tokens(capture.tokens(engine))
        streams[engine] = retimed(replace(tokens, cycle=np.maximum.accumulate(tokens.cycle * kept(tokens))))
    return replace(capture, streams=streams, sidecars={})


def test_a_model_replay_takes_no_time_from_the_capture(capture):
    assert emu.replay(without_times(capture), memory="model").streams == emu.replay(capture, memory="model").streams


def test_a_captured_replay_rebuilds_a_lone_wave_from_its_waits_alone():
    lone = SQTTState(KERNEL.replace("s_barrier", ""), np.ones(128, np.float32), cold=True).capture
    first = lone.waves[0].issues["cycle"][0]
    blind = without_times(lone, lambda tokens: np.isin(tokens.kind, [Kind.IMM_ONE]) | (tokens.cycle <= first))
    assert issue_cycles(blind) != issue_cycles(lone)
    assert issue_cycles(emu.replay(blind)) == issue_cycles(lone)


def test_a_captured_replay_predicts_waits_for_lds():
    lone = SQTTState("ds_load_b32 v1, v0\ns_waitcnt lgkmcnt(0)").capture
    tokens = without_time_tokens(lone.tokens(0))
    late = replace(tokens, cycle=tokens.cycle + 500 * (np.cumsum(tokens.kind == Kind.IMM_ONE) > 0))
    assert issue_cycles(emu.replay(replace(lone, streams={0: retimed(late)}))) == issue_cycles(lone)


CONFLICTING = """
    s_load_b32 s4, s[0:1], 0
    v_lshlrev_b32 v1, 7, v0
    s_waitcnt lgkmcnt(0)
    s_cmp_eq_u32 s4, 1
    s_cbranch_scc0 1
    s_nop 0
    ds_load_b32 v2, v1
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, v2
    s_endpgm
"""


@pytest.mark.parametrize("memory", ["captured", "model"])
def test_a_replay_learns_addresses_where_execution_follows_the_path_and_else_says_so(memory):
    def lds_waits(argument):
        capture = emu.run(isa.assemble(CONFLICTING, lds_bytes=4096).kernel(), np.uint32(argument)).capture
        replayed = emu.replay(capture, memory=memory)
        return replayed.notes["addresses"], *(np.diff(issue_cycles(each)[0])[-2] for each in (capture, replayed))

    assert lds_waits(0) == ("executed", 31 + 31, 31 + 31)  # all 32 lanes meet in one bank
    assert lds_waits(1) == ("guessed", 31 + 31, 31)


@pytest.mark.parametrize("sidecars", [{}, {SIDECAR: b"cut"}, {SIDECAR: b"\x7f" * 16}])
def test_stalls_are_inferred_without_a_sound_sidecar(capture, sidecars):
    stalls = stalls_of(replace(capture, sidecars=sidecars))
    assert stalls.inferred
    assert {Cause.VECTOR_LOAD, Cause.BARRIER, Cause.DELAY} <= set(stalls.runs["cause"])


def test_a_trace_that_is_cut_short_replays_as_far_as_it_goes(capture):
    cut = replace(capture, streams={0: capture.streams[0][: len(capture.streams[0]) // 2]}, sidecars={})
    with pytest.warns(UserWarning, match="cut short"):
        shown = [len(wave.issues) for wave in cut.waves]
    for memory in ("captured", "model"):
        assert [len(wave.issues) for wave in emu.replay(cut, memory=memory).waves] == shown


def test_one_capture_that_fails_does_not_stop_the_others(capture, cli, tmp_path):
    capture.save(tmp_path / "good")
    replace(capture, code_object=b"").save(tmp_path / "bare")
    inputs = tmp_path / "missing", tmp_path / "bare", tmp_path / "good"
    status, out, err = cli("replay", *inputs, "--memory", "captured", "--out", tmp_path / "out", "--json")
    assert (status, err.count("error:")) == (2, 2)
    assert [(row["name"], row["tokens"]) for row in json.loads(out)["replays"]] == [("good", 1.0)]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_every_waves_markers_reach_the_trace(arch):
    text = "v_readfirstlane_b32 s4, v0\ns_or_b32 m0, s4, 0x80001200\ns_ttracedata\ns_ttracedata_imm 0x107\ns_endpgm"
    capture = emu.run(isa.assemble(text, arch=arch), block=128).capture
    tokens = capture.tokens(0)
    long, short, starts = map(tokens.of, (sqtt.Kind.SHADER_DATA, sqtt.Kind.SHADER_DATA_SHORT, sqtt.Kind.WAVE_START))
    assert sorted(long.field("data")) == [0x80001200, 0x80001220, 0x80001240, 0x80001260]
    assert short.field("data").tolist() == [7] * 4
    places = [sorted(zip(*map(each.field, ("wgp", "simd", "slot")), strict=True)) for each in (long, short, starts)]
    assert places[0] == places[1] == places[2]
    assert capture.problems == []
