import json
from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
from emu.card.discovery import from_captures
from emu.card.discovery.probes import OWN_TOKENS, probe_for
from isa.opcodes import opcode_table
from isa.targets import TARGETS

PROGRAM = """
    v_rcp_f32 v1, v0
    s_delay_alu instid0(VALU_DEP_1)
    s_cbranch_execz 0
    s_mov_b32 exec_lo, 0
    s_nop 7
    s_nop 7
    ds_load_b32 v1, v0
    s_endpgm"""


def traced(text):
    return emu.run(isa.assemble(text)).capture


def posing_as(capture, text):
    """As if the card had given these tokens for other code."""
    return replace(capture, code_object=isa.assemble(text).file, sidecars={})


def test_each_opcode_is_listed_with_its_token():
    found = {each.opcode: (*each.seen, each.verdict) for each in from_captures([traced(PROGRAM)])}
    assert found["v_rcp_f32"] == ("INST 11 transcendental_4", "agrees")
    assert found["s_delay_alu"] == ("none", "agrees")
    assert found["s_cbranch_execz"] == ("INST 4 branch_not_taken", "agrees")
    assert found["ds_load_b32"] == ("IMMEDIATE", "masked")


def test_another_op_than_the_tables_is_a_finding(cli, tmp_path):
    posing_as(traced(PROGRAM), PROGRAM.replace("v_rcp_f32", "v_mov_b32")).save(tmp_path / "capture")
    status, output, _ = cli("discover", tmp_path / "capture", "--opcode", "v_*", "--json")
    result = json.loads(output)
    assert (status, result["source"], result["verdicts"]) == (1, "synthetic", {"differs": 1})
    assert (result["opcodes"][0]["table"], result["opcodes"][0]["seen"]) == ("VALUINST", ["INST 11 transcendental_4"])


@pytest.mark.filterwarnings("ignore::sqtt.TraceWarning")
def test_so_is_a_token_that_loses_the_waves_place_in_the_code():
    capture = posing_as(traced("v_mov_b32 v0, 0\ns_endpgm"), "s_mov_b32 s0, 0\ns_endpgm")
    assert [(each.opcode, *each.seen, each.verdict) for each in from_captures([capture])] == [
        ("s_mov_b32", "VALUINST", "differs")
    ]


def test_a_pattern_that_matches_nothing():
    with pytest.raises(isa.InputError, match="no traced wave ran an opcode that matches image_"):
        from_captures([traced(PROGRAM)], "image_*")


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    "name",
    ["v_fma_f64", "v_dual_and_b32", "s_load_b64", "flat_store_b32", "scratch_load_b32", "buffer_load_b32", "s_branch"],
)
def test_a_probe_gives_its_instructions_token_alone(arch, name):
    [opcode] = opcode_table(TARGETS[arch]).named(name)
    probe = probe_for(opcode, TARGETS[arch], 4096)
    [wave] = emu.run(probe.kernel, np.zeros(4096, np.uint8)).capture.waves
    [index] = wave.issues[OWN_TOKENS]["instruction"]
    assert name in str(probe.kernel.program.instructions[index])


@pytest.mark.parametrize("name", ["s_sethalt", "s_sendmsg", "s_setpc_b64", "ds_gws_barrier", "image_load", "exp"])
def test_what_could_harm_a_card_is_not_run(name):
    target = TARGETS["gfx1100"]
    assert probe_for(opcode_table(target).named(name)[0], target, 4096).kernel is None
