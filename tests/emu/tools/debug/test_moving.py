import os
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emu
import isa
from emu.tools.debug import checkpoints, timeline
from isa.analysis.places import labels
from tests.emu.tools.debug.programs import ROUNDS, after_rounds, assembled, neighbours, rounds, snapshot

LABELS = labels(assembled(ROUNDS))


def test_it_starts_before_the_first_instruction_and_steps_both_ways():
    debugger, addresses = rounds(), [each.address for each in assembled(ROUNDS).program.instructions]
    assert (debugger.wave.pc, debugger.time) == (addresses[0], 0)
    debugger.break_at("round")
    assert debugger.resume().reason == "breakpoint"
    assert (debugger.wave.pc, debugger.wave.s[8]) == (LABELS["round"], 0)
    debugger.step(3)
    assert (debugger.wave.pc, debugger.wave.s[8]) == (addresses[10], 1)
    debugger.step(-4)
    assert (debugger.wave.pc, debugger.wave.s[8]) == (addresses[6], 0)
    assert debugger.wave.v[1].dtype == np.uint32 and debugger.wave.v[1].tolist() == list(range(0, 128, 4))
    assert debugger.step(-100).reason == "start" and not debugger.wave.v[1].any()


def test_the_end_has_the_results_and_the_arrays_stay():
    device = emu.Device()
    out = device.zeros(192, np.uint32)
    debugger = device.debug(assembled(ROUNDS), out, np.uint32(5), grid=3, block=64)
    assert debugger.resume().reason == "finished"
    assert (debugger["arg0"] == after_rounds(5)).all() and not out.any()
    assert debugger.time == device.run(assembled(ROUNDS), out, np.uint32(5), grid=3, block=64).instructions


def test_a_breakpoint_stops_each_wave_each_time_in_both_directions():
    debugger, seen = rounds(count=2, groups=2), []
    debugger.break_at(LABELS["store"])
    while debugger.resume().reason == "breakpoint":
        seen.append((debugger.wave.workgroup[0], debugger.wave.number, debugger.wave.s[8], debugger.time))
    assert sorted(each[:3] for each in seen) == [(g, w, r) for g in (0, 1) for w in (0, 1) for r in (1, 2)]
    while debugger.reverse().reason == "breakpoint":
        assert (debugger.wave.workgroup[0], debugger.wave.number, debugger.wave.s[8], debugger.time) == seen.pop()
    assert not seen and debugger.time == 0


@pytest.mark.parametrize("condition", ["s8 == 4", "$s8 * 2 > 7 && v0 == 40", "v4[1] == 132", "lds[132] == 132"])
def test_a_condition_for_one_wave(condition):
    debugger = rounds()
    debugger.break_at("store", condition, workgroup=2, wave=1)
    debugger.resume()
    assert (debugger.wave.workgroup, debugger.wave.number, debugger.wave.s[8]) == ((2, 0, 0), 1, 4)


@pytest.mark.parametrize(
    ("place", "values"), [("arg0[70]", [38, 114, 228]), ("lds[12]", [3, 6, 9]), ("v4[2]", [2, 4, 6]), ("s8", [1, 2, 3])]
)
def test_watchpoints(place, values):
    debugger = rounds(count=3)
    debugger.watch(place)
    for value in values:
        assert debugger.resume().reason == "watchpoint" and debugger[place] == value
    debugger.step()
    for value in reversed([0, *values[:-1]]):
        assert debugger.reverse().reason == "watchpoint" and debugger[place] == value


def test_a_watchpoint_on_reads_names_the_wave_and_lane():
    debugger = rounds()
    debugger.watch("lds[12]", on="read")
    assert "in lane 3" in debugger.resume().message and debugger.wave.number == 1


@given(st.lists(st.integers(0, 1300), min_size=1, max_size=6))
def test_any_way_to_a_moment_gives_the_same_state(times):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeline, "_LEG", 23)
        patch.setattr(timeline, "_LONGEST_WAIT", 0)
        patch.setattr(checkpoints, "_MOST", 5)
        wanderer = rounds(count=15)
        for time in times:
            wanderer.go_to(time)
    direct = rounds(count=15)
    direct.go_to(times[-1])
    assert snapshot(wanderer) == snapshot(direct)


def test_a_change_belongs_to_its_moment():
    debugger = rounds(groups=2)
    debugger.break_at("store", wave=0, temporary=True)
    debugger.resume()
    debugger.wave.v[6] = 1000
    debugger["arg0[64]"] = 7
    debugger.step(-1)
    assert not debugger.wave.v[6].any() and debugger["arg0[64]"] == 0
    debugger.resume()
    expected = after_rounds(5, 2)
    expected[:32] += 1000 - np.arange(32, 64, dtype=np.uint32)
    expected[64] += 7
    assert (debugger["arg0"] == expected).all()


def test_setting_exec_masks_lanes():
    debugger = rounds(count=1, groups=1)
    debugger.break_at("store", wave=0)
    debugger.resume()
    debugger["exec"] = 0b101
    debugger.resume()
    assert np.flatnonzero(debugger["arg0[0:32]"]).tolist() == [0, 2]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_source_lines(arch):
    debugger = neighbours(arch)
    debugger.break_at("neighbours.cl:11", workgroup=1, wave=1)
    debugger.resume()
    assert debugger.wave.site.place.source.line == 11 and debugger.wave.workgroup == (1, 0, 0)
    time = debugger.time
    debugger.step_line(-1)
    assert debugger.wave.site.place.source.line != 11 and debugger.time < time
    debugger.step_line()
    assert debugger.time == time


FAULTY = "s_load_b64 s[4:5], s[0:1], 0\n v_lshl_add_u32 v1, v0, 2, 0\n {}\n global_store_b32 v1, v0, s[4:5]\n s_endpgm"


def test_a_fault_stops_at_its_place_and_can_be_left_backwards():
    launch = assembled(FAULTY.format("s_waitcnt lgkmcnt(0)")), np.zeros(40, np.uint32)
    with pytest.raises(emu.GuestFault) as caught:
        emu.run(*launch, block=64)
    fault, debugger = caught.value, emu.debug(*launch, block=64)
    assert debugger.resume().fault.lane == fault.lane == 8
    for _ in range(2):
        assert (debugger.wave.pc, debugger.wave.number) == (fault.pc, 1)
        assert (debugger.wave.v[1] == fault.wave.v[1]).all()
        debugger.go_to(0)
        debugger.go_to(fault)
    debugger["v1"] = 0
    assert debugger.resume().reason == "finished"


def test_a_finding_opens_at_its_place():
    launch = assembled(FAULTY.format("s_nop 0")), np.zeros(64, np.uint32)
    [finding], debugger = emu.check(*launch, block=64).findings, emu.debug(*launch, block=64)
    assert debugger.check().findings == (finding,)
    assert debugger.go_to(finding).reason == "finding" and debugger.wave.pc == finding.pc


def test_ctrl_c_stops_an_endless_run_where_it_can_go_on():
    debugger = emu.debug(assembled("again:\n s_add_u32 s8, s8, 1\n s_branch again"), max_instructions=1 << 40)
    debugger.step(4)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    assert debugger.resume().reason == "interrupt"
    debugger.step(-2)
    assert debugger.wave.s[8] == (debugger.time + 1) // 2


def test_printf_is_answered_again_in_a_replay(capfd):
    source = 'kernel void f(global int *x) { printf("%d\\n", 5); x[0] = 1; }'
    debugger = emu.debug(isa.compile_source(source), np.zeros(1, np.int32))
    for _ in range(2):
        assert debugger.resume().reason == "finished" and debugger["x[0]"] == 1
        debugger.go_to(0)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("location", "message"), [("nowhere", "is no label"), (2, "no instruction"), ("other.cl:3", "no code comes from")]
)
def test_a_bad_location_is_refused(location, message):
    with pytest.raises(isa.InputError, match=message):
        rounds().break_at(location)


def test_breakpoints_are_not_passed_over_in_fused_code():
    text = "again:\n s_add_u32 s8, s8, 1\n idle:\n s_nop 0\n v_add_nc_u32 v1, 3, v1\n inner:\n v_xor_b32 v2, v1, v0\n"
    kernel = assembled(text + "s_cmp_lt_u32 s8, 3000000\n s_cbranch_scc1 again\n s_endpgm")
    emu.run(kernel, timing=False)
    for label, additions in (("idle", 1_999_999), ("inner", 2_000_000)):
        debugger = emu.debug(kernel)
        assert debugger._timeline.machine.ops["span"].any()
        debugger.go_to(9_000_000)
        debugger.break_at(label, "s8 == 2000000")
        debugger.resume()
        assert (debugger.wave.pc, debugger.wave.v[1][0]) == (labels(kernel)[label], 3 * additions)
