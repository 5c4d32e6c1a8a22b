import pytest

import isa
from isa.analysis.flow import control_flow, loops
from isa.analysis.lines import source_lines
from isa.analysis.liveness import live_vgprs
from tests.isa import llvm

NESTED = """
        s_mov_b32 s0, 0         ; 0
outer:  s_mov_b32 s1, 0         ; 1
inner:  s_add_u32 s1, s1, 1     ; 2
        s_cbranch_scc0 inner    ; 3
        s_cbranch_vccz done     ; 4
        s_branch outer          ; 5
done:   s_endpgm                ; 6
"""
SOURCE = """kernel void k(global float *p) {
    float x = p[__builtin_amdgcn_workitem_id_x()];
    x = __builtin_floorf(x);
    *p = x;
}
"""


def program(text):
    return isa.assemble(text).kernel().program


def test_blocks_and_nested_loops():
    graph = control_flow(program(NESTED))
    assert set(graph.edges) == {(0, 1), (1, 2), (2, 2), (2, 4), (4, 5), (4, 6), (5, 1)}
    assert [(each.header, each.instructions, each.depth) for each in loops(graph)] == [
        (1, {1, 2, 3, 4, 5}, 1),
        (2, {2, 3}, 2),
    ]


def test_a_loop_with_two_ways_in():
    (loop,) = loops(control_flow(program("s_cbranch_scc0 b\na: s_nop 0\nb: s_cbranch_scc1 a\ns_endpgm")))
    assert loop.instructions == {1, 2}


def test_a_long_branch():
    text = "top: s_getpc_b64 s[0:1]\nhere: s_add_u32 s0, s0, top - here\ns_addc_u32 s1, s1, -1\ns_setpc_b64 s[0:1]"
    assert list(control_flow(program(text)).edges) == [(0, 0)]


def test_live_vgprs():
    text = """
            v_mov_b32 v1, 0
            v_mov_b32 v2, 1
    loop:   v_add_f32 v3, v2, v2
            v_fmac_f32 v1, v3, v3
            s_cbranch_scc0 loop
            v_mov_b16 v4.l, v1.l
            v_mov_b16 v4.h, 0
            global_store_b32 v0, v4, s[0:1]
            s_endpgm
    """
    expected = [{0, 1}, {0, 1, 2}, {0, 1, 2, 3}, {0, 1, 2, 3}, {0, 1, 2}, {0, 1, 4}, {0, 4}, {0, 4}, set()]
    assert live_vgprs(program(text)) == expected


def line_of_floor(kernel):
    pairs = zip(kernel.program.instructions, source_lines(kernel), strict=True)
    return next(line for instruction, line in pairs if instruction.opcode.name == "v_floor_f32")


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("linked", [False, True])
def test_source_lines(version, linked):
    code = llvm.clang(SOURCE, "-O2", f"-gdwarf-{version}", language="cl")
    line = line_of_floor(isa.load(llvm.link(code) if linked else code).kernel())
    assert (line.line, line.text) == (3, None)


def test_what_we_compile_carries_its_source(tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    line = line_of_floor(isa.load(tmp_path / "k.cl").kernel())
    assert (line.file, line.line, line.text) == ("k.cl", 3, "    x = __builtin_floorf(x);")


def test_without_or_with_damaged_debug_information():
    assert source_lines(isa.load(llvm.clang("s_endpgm\n")).kernel()) == [None]
    code = llvm.link(llvm.clang(SOURCE, "-O2", "-g", language="cl"))
    lines = llvm.section(code, ".debug_line")
    with pytest.warns(UserWarning, match="debug information of k cannot be read"):
        assert not any(source_lines(isa.load(code.replace(lines, b"\xf5" * len(lines))).kernel()))
