import pytest

import emu
import isa
from isa.analysis.lines import source_texts
from isa.analysis.places import labels, place_of
from tests.isa import llvm

PLAIN = """; a comment
start:
    s_mov_b32 s0, 0x1234
.Lloop:
    v_mov_b32 v0, 0
    v_mov_b32 v1, 0

    global_load_b32 v2, v[0:1], off
    s_endpgm
"""
WITH_MACRO = PLAIN.replace("; a comment", ".if 1").replace("s_endpgm", "s_endpgm\n.endif")


def places(kernel):
    return [place_of(kernel, each.address).words for each in kernel.program.instructions]


@pytest.mark.parametrize("text", [PLAIN, WITH_MACRO], ids=["ours", "through clang"])
def test_assembly_has_lines_and_labels(tmp_path, text):
    (tmp_path / "my kernel.s").write_text(text)
    kernel = isa.load(isa.load(tmp_path / "my kernel.s").file).kernel()
    lines = "5, .Lloop", "6, .Lloop+0x4", "8, .Lloop+0x8", "9, .Lloop+0x10"
    assert places(kernel)[1:] == [f"my kernel.s:{line}" for line in lines]
    assert labels(kernel)[".Lloop"] == kernel.entry_address + 8
    assert source_texts(kernel) == {"my kernel.s": text.split("\n")}


def test_an_included_file_has_its_own_lines(tmp_path):
    (tmp_path / "part.inc").write_text("\n\ninner: s_nop 1\n", encoding="utf-16")
    (tmp_path / "k.s").write_text('.macro two\ns_nop 2\n.endm\ns_nop 0\n.include "part.inc"\ntwo\ns_endpgm\n')
    inner = f"{tmp_path}/part.inc:3, inner"
    assert places(isa.load(tmp_path / "k.s").kernel()) == ["k.s:4", inner, "k.s:6, inner+0x4", "k.s:7, inner+0x8"]


def test_code_without_lines_or_labels_has_only_addresses():
    kernel = isa.load(llvm.clang("s_endpgm\n")).kernel()
    assert str(place_of(kernel, kernel.entry_address)) == hex(kernel.entry_address)


def test_a_fault_says_where_it_is():
    with pytest.raises(emu.GuestFault, match=r"at 0x210 \(assembly:8, \.Lloop\+0x8\) `global_load_b32"):
        emu.run(isa.assemble(PLAIN).kernel(), timing=False)


def test_a_fault_names_the_kernel_as_its_source_does():
    text = PLAIN.replace("start", "_ZN4blas5scaleEPf")
    with pytest.raises(emu.GuestFault, match=r"kernel blas::scale\(float\*\), workgroup"):
        emu.run(isa.assemble(text).kernel(), timing=False)


def test_a_fault_that_check_finds_says_each_thing_once():
    result = emu.check(isa.assemble("_ZN4blas5scaleEPf: s_trap 2").kernel())
    assert [finding.message for finding in result.findings] == ["the kernel traps (workgroup (0, 0, 0), wave 0)"]
