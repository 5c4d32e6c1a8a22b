"""Assembly that clang expands."""

import pytest

import isa
from tests.isa import llvm

FLAGGED = ".section .table,#alloc\ntable: .long 0x12345678\n.text\nk: s_nop 0 # a comment\ns_endpgm\n"


@pytest.mark.parametrize("start", ["", ".macro unused\n.endm\n"], ids=["ours", "through clang"])
def test_a_hash_in_a_sections_flags_is_no_comment(start):
    kernel = isa.assemble(start + FLAGGED).kernel()
    assert [str(each) for each in kernel.program.instructions] == ["s_nop 0", "s_endpgm"]


@pytest.mark.parametrize("operand", ["target", "target + 8", "before", "target - before"])
def test_a_label_as_an_operand_gives_llvms_bytes(operand):
    text = f"before: s_getpc_b64 s[4:5]\ns_add_i32 s8, {operand}, 4\ns_nop 0\ntarget: s_endpgm\n"
    assert llvm.section(isa.assemble(text).file) == llvm.section(isa.assemble(f".if 1\n{text}.endif").file)


def test_files_that_include_each_other_are_refused(tmp_path):
    (tmp_path / "a.s").write_text('s_nop 0\n.include "b.s"\n')
    (tmp_path / "b.s").write_text('\n\n.include "a.s"\n')
    with pytest.raises(isa.InputError, match=r"b\.s:3:1: this file includes itself"):
        isa.load(tmp_path / "a.s")


def test_a_file_may_include_itself_under_a_guard(tmp_path):
    (tmp_path / "a.s").write_text('s_nop 0\n.ifndef seen\nseen = 1\n.include "a.s"\ns_endpgm\n.endif\n')
    assert len(isa.load(tmp_path / "a.s").kernel().program.instructions) == 3


@pytest.mark.parametrize(
    "text",
    [
        ".macro twice\ntwice\ntwice\n.endm\ntwice",
        ".macro longer x\nlonger " + "\\x" * 8 + "\n.endm\nlonger word",
        "count = 1 << 30\n.rept count\n.long " + "0" * 1000 + "\n.endr",
    ],
    ids=["calls", "text", "repeats"],
)
def test_what_expands_without_end_is_refused(text):
    with pytest.raises(isa.InputError, match=r"nested more than|does one never end"):
        isa.assemble(text)
