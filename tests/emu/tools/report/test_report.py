import json
import warnings
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import isa
from emu import report, run
from emu.timing.accounting.stalls import Cause
from emu.tools.report.loops import loop_totals, loops_run
from emu.tools.report.verdict import explanation, verdict
from isa.classes import TokenKind, token_of
from sqtt import Kind, TraceWarning, find_captures
from tests.emu.tools.report.handmade import LIFETIME, STEPS, SUM, explained, sidecars, summing
from tests.sqtt.traces import VALU, WAIT, capture_of, event, wave_events


@pytest.fixture(scope="module")
def result():
    return report(summing())


def test_every_cycle_is_in_the_listing(result):
    assert result.wave_cycles == result.cycles == LIFETIME
    assert [line.hits for line in result.listing] == [1, 3, 3, 3, 3, 3, 3, 3, 1]
    assert [line.cycles for line in result.listing] == [11, 27, 3, 900, 3, 15, 3, 3, 3]
    assert result.listing[3].causes == {"vector load": 897}
    assert result.listing[3].waits_for == result.listing[1].pc
    assert not result.inferred


def test_the_bottleneck_names_the_cause_the_wait_and_the_load(result):
    assert result.bound == "vector load"
    for part in (
        "93%",
        f"s_waitcnt ({result.listing[3].pc:#x}, assembly:6, top+0xc)",
        "global_load_b32",
        "1.0 waves per SIMD",
    ):
        assert part in result.bottleneck


def test_labels_and_live_vgprs(result):
    assert [line.label for line in result.listing[:3]] == [None, "top", "top+0x8"]
    assert [line.live_vgprs for line in result.listing[3:]] == [3, 3, 3, 2, 2, 0]


def test_a_verdict_that_passes_over_the_largest_stall_says_why(result):
    assert result.explanation == ""
    saturated = replace(result, units=[replace(result.units[0], utilisation=0.8)])
    sentence, bound = verdict(saturated)
    assert "VALU throughput" in sentence
    assert "vector load, at 93% of the waves' time, but other waves keep VALU busy" in explanation(saturated, bound)


def test_occupancy_names_its_limit():
    kernel = isa.assemble("v_mov_b32 v119, 0\ns_endpgm")
    assert "Room for 12 of 16 waves per SIMD: 120 VGPRs give 12" in str(report(run(kernel).capture))


def test_units_and_mix(result):
    assert {use.unit: use.instructions for use in result.units} == {"VALU": 9, "SALU": 4, "VMEM": 3, "branch": 3}
    assert result.units[0].utilisation == 9 / LIFETIME
    assert sum(each.count for each in result.mix) == result.instructions == 23


def test_the_loop_and_its_chain(result):
    (loop,) = result.loops
    assert (loop.pc, loop.last_pc) == (result.listing[1].pc, result.listing[7].pc)
    assert (loop.entries, loop.trips, loop.instructions, loop.cycles) == (1, 3, 21, 954)
    assert [line.loop_depth for line in result.listing] == [0, 1, 1, 1, 1, 1, 1, 1, 0]
    links = [(link.pc, link.latency) for link in result.chain.links]
    assert links == [(result.listing[index].pc, latency) for index, latency in [(1, 301), (4, 5), (5, 5)]]
    assert result.chain.span == 318


def test_nested_loops_and_calls():
    text = """
    outer: s_nop 0
    inner: s_call_b64 s[4:5], helper
           s_cbranch_scc0 inner
           s_call_b64 s[4:5], helper
           s_cbranch_scc1 outer
           s_endpgm
    helper: s_setpc_b64 s[4:5]
    """
    trip = [0, 1, 6, 2, 1, 6, 2, 1, 6, 2, 3, 6, 4]
    program, path = isa.assemble(text).kernel().program, np.array([*trip, *trip, 5])
    hits = np.bincount(path)
    jumps = Counter((before, after) for before, after in pairwise([-1, *path]) if after != before + 1 or before < 0)
    loops = loop_totals(program, loops_run(program, hits), jumps, hits, hits)
    assert [(loop.depth, loop.entries, loop.trips, loop.instructions) for loop in loops] == [
        (1, 1, 2, 18),
        (2, 2, 6, 12),
    ]


def test_cycles_by_source_line():
    source = "kernel void twice(global float *x) {\n  float value = x[0];\n  x[1] = value * value;  // <b>\n}"
    kernel = isa.compile_source(source, flags=["-g", "-gembed-source"]).kernel()
    tokens = [token for each in kernel.program.instructions if (token := token_of(each)).kind is not TokenKind.NONE]
    kinds = {TokenKind.INST: Kind.INST, TokenKind.VALUINST: Kind.VALUINST, TokenKind.IMMEDIATE: Kind.IMM_ONE}
    count = next(index for index, each in enumerate(kernel.program.instructions) if each.opcode.name == "s_endpgm")
    steps = [(7, (kinds[token.kind], max(token.op, 0)), Cause.FETCH) for token in tokens[:count]]
    result = report(replace(explained((steps, {}), text="s_nop 0\n" * 99), code_object=kernel.file))
    product = next(line for line in result.listing if "_mul_f32" in line.text)
    line = next(line for line in result.source_lines if line.source == product.source)
    assert (line.source[-2:], line.text) == (":3", "x[1] = value * value;  // <b>")
    assert line.cycles == sum(each.cycles for each in result.listing if each.source == line.source) >= 14


def test_a_saturated_unit():
    steps = [(1, (Kind.INST, 11), Cause.FETCH)] + [(4, (Kind.INST, 11), Cause.TRANSCENDENTAL_BUSY)] * 49
    result = report(explained((steps, {}), text="v_exp_f32 v1, v0\n" * 50 + "s_endpgm"))
    assert (result.bound, result.units[0].busy) == ("transcendental", 200)
    assert "v_exp_f32" in result.bottleneck


def test_the_neighbours_use_of_the_shared_path_counts():
    ops = [event(cycle, Kind.INST, 90) for cycle in (50, 200, 300)]  # the first is before the traced wave starts
    capture = replace(
        capture_of(wave_events([step[:2] for step in STEPS]), *ops, text=SUM), sidecars=summing().sidecars
    )
    assert next(use.busy for use in report(capture).units if use.unit == "VMEM") == 5


def test_bank_conflicts_show_in_the_lag_of_exec_tokens():
    steps = [(1, (Kind.INST, 41), Cause.FETCH), *[(1, (Kind.INST, 41), None)] * 7, (250, WAIT, Cause.LDS)]
    text = "ds_load_b32 v1, v0\n" * 8 + "s_waitcnt lgkmcnt(0)\ns_endpgm"
    reports = []
    for passes in (1, 32):
        execs = [event(104 + passes * number, Kind.VMEMEXEC, 0) for number in range(8)]
        capture = capture_of(wave_events([step[:2] for step in steps]), *execs, text=text)
        reports.append(report(replace(capture, sidecars=explained((steps, {}), text=text).sidecars)))
    assert [each.units[0].backlog for each in reports] == [0, (7 * 32 - 1) / 262]
    assert ["bank conflicts" in each.bottleneck for each in reports] == [False, True]


def test_the_model_knows_of_barrier_waits_on_other_simds():
    assert report(replace(summing(), sidecars=sidecars([(0, 0, 10, Cause.FETCH)], 0.7))).bound == "imbalance"


def test_one_wave_works_after_the_rest_have_ended(result):
    others = [([], {"simd": simd}) for simd in (1, 2, 3)]
    lopsided = report(explained((STEPS, {}), *others, text=SUM, block=(128, 1, 1)))
    assert (lopsided.bound, lopsided.imbalance.alone) == ("imbalance", (LIFETIME - 4) / LIFETIME)
    assert result.imbalance.findings == []


def test_one_wave_works_while_the_rest_wait_at_a_barrier():
    text = "s_cbranch_scc0 skip\n" + "v_mov_b32 v1, 0\n" * 100 + "skip: s_barrier\ns_nop 0\ns_endpgm"
    barrier = (1, (Kind.INST, 19), None)
    worker = [(1, (Kind.INST, 4), Cause.FETCH), *[(5, VALU, Cause.DELAY)] * 100, barrier, (1, WAIT, None)]
    idler = [(2, (Kind.INST, 3), Cause.FETCH), barrier, (500, WAIT, Cause.BARRIER)]
    result = report(explained((worker, {}), (idler, {"slot": 1}), text=text, block=(64, 1, 1)))
    assert result.imbalance.wave_issues == (3, 3, 103)
    assert [text[:20] for text in result.imbalance.findings] == ["The busiest traced w", "Waves spend 49% of t"]


def test_modelled_stalls_are_fitted_to_the_recorded_gaps():
    # Index 3 is the first wait and 5 the first add; nothing is said of any other.
    runs = [(0, 3, 400, Cause.VECTOR_LOAD), (0, 3, 198, Cause.LDS), (0, 5, 3, Cause.DELAY)]
    lines = report(replace(summing(), sidecars=sidecars(runs))).listing
    assert lines[3].causes == {"vector load": 200 + 2 * 299, "lds": 99}
    assert lines[5].causes == {"delay": 12}
    assert lines[1].causes == {"unexplained": 24}


def test_a_long_wait_to_end_is_for_the_waves_stores():
    text = "global_store_b32 v0, v1, s[0:1]\ns_endpgm"
    events = wave_events([(5, (Kind.INST, 35))], ends=False), event(3000, Kind.WAVE_END)
    assert report(replace(capture_of(*events, text=text), synthetic=False)).listing[1].cause == "vector store"


def test_cold_workgroups_are_told_apart_from_the_slowest_later_one():
    lives = [(0, 9000), (9001, 100), (9200, 100), (9400, 700)]
    events = [each for at, life in lives for each in (event(at, Kind.WAVE_START, 32), event(at + life, Kind.WAVE_END))]
    with pytest.warns(TraceWarning, match="no instructions"):
        (finding,) = report(capture_of(*events)).imbalance.findings
    assert "take up to 9,000 cycles. After them, the slowest workgroup takes 700 cycles" in finding


@pytest.mark.parametrize("synthetic", [True, False])
def test_the_report_does_not_depend_on_how_the_stream_is_cut_into_pieces(monkeypatch, synthetic):
    capture = explained((STEPS, {}), (STEPS, {"slot": 1, "start": 150}), (STEPS, {"start": 2000}), text=SUM)
    whole = report(replace(capture, synthetic=synthetic))
    monkeypatch.setattr("sqtt.tokens.PIECE_BYTES", 4)
    assert report(replace(capture, synthetic=synthetic)) == whole


def test_only_the_start_of_a_large_capture_is_replayed(monkeypatch):
    capture = replace(explained((STEPS, {}), (STEPS, {"start": 2000}), text=SUM), synthetic=False)
    whole = report(capture)
    for name in ("MOST_REPLAYED_BYTES", "SAMPLED_BYTES"):
        monkeypatch.setattr(f"emu.tools.replay.stalls.{name}", 200)
    with pytest.warns(TraceWarning, match=r"only the first 50.0% of its issues are replayed"):
        result = report(capture)
    assert [line.cycles for line in result.listing] == [line.cycles for line in whole.listing]
    assert (result.listing[3].cause, result.listing[3].stall) == ("vector load", 6 * 299)


def test_causes_in_a_capture_from_a_card_are_inferred():
    result = report(replace(summing(), synthetic=False, sidecars={}))
    assert (result.inferred, result.listing[3].cause) == (True, "vector load")
    assert "inferred" in str(result)


@pytest.mark.parametrize("damage", ["empty", "cut", "untraced", "no code", "wrong code"])
def test_a_damaged_capture_still_gives_a_report(tmp_path, damage):
    whole = summing()
    capture = {
        "empty": replace(whole, streams={0: b""}),
        "cut": replace(whole, streams={0: whole.streams[0][:160]}),
        "untraced": capture_of(wave_events([], simd=1)),
        "no code": replace(whole, code_object=b""),
        "wrong code": replace(whole, code_object=capture_of().code_object, synthetic=False),
    }[damage]
    with pytest.warns(TraceWarning) as caught:
        result = report(capture, html=tmp_path / "page.html")
    assert any("do not fit" in str(each.message) for each in caught) == (damage == "wrong code")
    assert result.warnings
    assert result.bottleneck in str(result)
    assert sum(each.cycles for each in result.causes) <= result.wave_cycles


def test_what_never_ran_is_folded():
    steps = [(5, (Kind.INST, 3), Cause.FETCH)]
    result = report(explained((steps, {}), text="s_branch out\nv_mov_b32 v0, 1\nv_mov_b32 v0, 2\nout: s_endpgm"))
    assert "... 2 not executed" in str(result)
    assert "v_mov" not in str(result)


def test_names_stay_text_in_notebooks():
    capture = summing(name="<img src=x>")
    for html in (capture._repr_html_(), report(capture)._repr_html_()):
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html


def test_the_command(tmp_path, cli):
    summing().save(tmp_path / "capture")
    status, out, err = cli("report", tmp_path / "capture")
    assert (status, err) == (0, "")
    for title in ("Bound by vector load", "Units", "Instruction mix", "Loops", "Critical dependency chain", "Listing"):
        assert title in out
    assert json.loads(cli("report", tmp_path / "capture", "--json")[1])["listing"][3]["stall"] == 897
    assert cli("report", tmp_path / "capture", "--against", tmp_path / "capture")[0] == 2


def test_captures_from_cards(captures_root):
    with warnings.catch_warnings(action="ignore", category=TraceWarning):
        small = [each for each in find_captures(captures_root) if sum(map(len, each.streams.values())) < 100_000]
        for capture in {(each.arch, each.kernel_name): each for each in small if each.waves}.values():
            result = report(capture)
            assert (result.inferred, result.warnings) == (True, []), capture.name
            assert sum(line.cycles for line in result.listing) == sum(wave.end - wave.start for wave in capture.waves)
