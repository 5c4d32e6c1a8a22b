"""The gate: each opcode of each target has semantics and a test, or is no compute instruction and stops a run."""

import json
import random
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from emu import GuestFault
from emu.codegen.form import form_of
from emu.semantics import refusal, semantics_of
from emu.semantics.registry import named
from isa.targets import TARGETS, target_named
from tests.emu.semantics.bench import INSTRUCTION_SETS, check, covers, is_rdna4, names, run, states, table
from tests.isa.samples import random_instruction

# Said here again, so that refusing a compute instruction does not get it past the gate.
NOT_COMPUTE = re.compile(
    r"""image_(bvh.*|msaa_load|.*_pck.*|gather4h)
    | exp | export | v_interp_.* | (lds|ds)_(param|direct)_load | ds_bvh_.* | ds_(add|sub)_gs_reg_rtn
    | ds_gws_.* | ds_ordered_count | s_barrier_(init|join|leave) | s_alloc_vgpr
    | s_rfe_b64 | s_endpgm_(saved|ordered_ps_done) | s_sendmsghalt | s_code_end | v_illegal | s_subvector_loop_.*""",
    re.VERBOSE,
)
INEXACT = re.compile(
    r"""v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_.* | v_(dual_)?(dot.(acc)?|wmma|swmmac)_b?f.* | v_mullit_f32
    | s_sendmsg_rtn_.* | global_atomic_ordered_add_b64 | global_load_tr_b64 | .*_d16_(hi_)?format_.*
    | buffer_store_format_.* | image_(sample.*|gather4.*|get_lod)""",
    re.VERBOSE,
)


def archs_of(test):
    """Those that it runs on. One that may be skipped, or may fail, counts for none."""
    if any(mark.name != "parametrize" for mark in test.pytestmark):
        return set()
    fields, rows = next(mark.args for mark in test.pytestmark if "arch" in mark.args[0])
    return set(rows) if fields == "arch" else {row[fields.index("arch")] for row in rows}


@cache
def claims():
    files = sorted(Path(__file__).parent.glob("test_*.py"))
    members = (vars(import_module(f"tests.emu.semantics.{file.stem}")).items() for file in files)
    return [test for items in members for name, test in items if name.startswith("test_") and hasattr(test, "covers")]


def claimed(arch, *, with_results):
    """On this target, or on another of its instruction set."""
    alike = {name for name, target in TARGETS.items() if target.instruction_set == TARGETS[arch].instruction_set}
    tests = (test for test in claims() if archs_of(test) & alike and test.with_results == with_results)
    return {name for test in tests for name in test.covers}


@pytest.mark.parametrize("arch", TARGETS)
def test_every_compute_opcode_has_semantics_and_a_test(arch):
    compute = {name for name in table(arch) if not NOT_COMPUTE.fullmatch(name)}
    assert {name for name in table(arch) if semantics_of(name)} == compute
    unchecked = compute - claimed(arch, with_results=True)
    assert unchecked - claimed(arch, with_results=False) == set()
    with_results = {
        name
        for name in unchecked
        if not name.startswith("v_cmpx_t_")  # which writes to EXEC what it held
        for opcode in table(arch)[name]
        if any(spec.written for spec in opcode.operands) or opcode.traits & {"store", "atomic", "writes_scc"}
    }
    assert with_results <= {"s_barrier_signal_isfirst", "s_get_barrier_state"}  # which need more than one wave


def test_no_meaning_is_for_a_misspelt_mnemonic():
    assert named() - {name for arch in TARGETS for name in table(arch)} == set()


def sample_of(opcode, arch):
    rng = random.Random(1)
    samples = (random_instruction(opcode, target_named(arch), 32, rng) for _ in range(1000))
    return next(
        each for each in samples if opcode in (each.opcode, each.dual and each.dual.opcode) and not each.undefined
    )


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
def test_the_other_opcodes_stop_a_run_with_address_text_and_reason(arch):
    for name in filter(NOT_COMPUTE.fullmatch, table(arch)):
        opcode = table(arch)[name][0]
        with pytest.raises(GuestFault, match=rf"at 0x\w+ (\(.*\) )?`{name}.*because {refusal(opcode)}"):
            run(f".byte {', '.join(map(str, sample_of(opcode, arch).code))}\ns_endpgm", arch=arch)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
def test_the_inexact_opcodes_are_those_of_the_manual(arch):
    """Which `s_getreg` is inexact depends on its register, and an image's load or store is with `d16`."""
    for name in table(arch).keys() - {"s_getreg_b32", *names("image_{load,store}{,_mip}")}:
        if semantics := semantics_of(name):
            expected = INEXACT.fullmatch(name) or (name.endswith("atomic_add_f32") and not is_rdna4(arch))
            assert semantics.inexact(form_of(sample_of(table(arch)[name][0], arch), 0)) == bool(expected), name


def test_a_run_lists_the_inexact_instructions_that_it_reached():
    text = "v_rcp_f32 v0, v0\nv_dual_mov_b32 v0, v0 :: v_dual_dot2acc_f32_f16 v1, v1, v1\ns_endpgm\nv_sin_f32 v0, v0"
    assert run(text, arch="gfx1100").inexact == ("v_dual_dot2acc_f32_f16", "v_rcp_f32")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda arch: None, "not executed"),
        (lambda arch: run("v_not_b32 v0, v0\ns_endpgm", arch=arch), "no result compared"),
        (lambda arch: check([("v_not_b32 v0, v0\n" * 2, lambda state: None)], states(1), arch), "no result compared"),
    ],
)
def test_an_empty_claim_fails(body, message):
    with pytest.raises(AssertionError, match=message):
        covers("v_not_b32")(body)(arch="gfx1100")


def test_the_command_and_the_manual_give_the_tables_counts(cli):
    status, text, _ = cli("coverage", "--json")
    found, summary = json.loads(text), cli("coverage")[1]
    manual = (Path(__file__).parents[3] / "docs/instructions.md").read_text("utf-8")
    assert (status, len(found)) == (0, len(INSTRUCTION_SETS))
    for arch, lists in found.items():
        refused = set(filter(NOT_COMPUTE.fullmatch, table(arch)))
        executed = sorted(table(arch).keys() - refused)
        assert (lists["executed"], lists["refused"].keys(), lists["missing"]) == (executed, refused, [])
        assert f"{arch}: {len(executed)} of {len(executed)} compute" in summary
        assert re.search(rf"\| {arch}.* \| {len(executed):,} \| {len(refused)} \|", manual)
