import pytest

import isa
from isa.clang import compiler, finder
from tests.isa import llvm

IR = """define amdgpu_kernel void @k(ptr addrspace(1) %p) "target-cpu"="gfx1201" {
    store i32 77, ptr addrspace(1) %p
    ret void
}"""


@pytest.fixture(autouse=True)
def only_the_bundled_clang(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("RDNASIM_CLANG", raising=False)


def text_of(loaded):
    return "\n".join(loaded.disassemble())


def test_options_reach_clang():
    source = "kernel void k(global int *p) { p[get_global_id(0)] = VALUE; }"
    loaded = isa.compile_source(source, arch="gfx1200", wave_size=64, wgp_mode=False, flags=["-DVALUE=0x1234"])
    needs = loaded.kernel().descriptor
    assert (loaded.target.name, needs.wave_size, needs.wgp_mode) == ("gfx1200", 64, False)
    assert "0x1234" in text_of(loaded)


def test_the_cache_follows_includes(tmp_path, monkeypatch):
    path, header = tmp_path / "my kernel.cl", tmp_path / "my values.h"
    path.write_text('#include "my values.h"\nkernel void k(global int *p) { *p = VALUE; }', encoding="utf-16")
    header.write_text("#define VALUE 0x111")
    first = isa.load(path)
    header.write_text("#define VALUE 0x222")
    assert ("0x111" in text_of(first), "0x222" in text_of(isa.load(path))) == (True, True)
    monkeypatch.setattr(compiler, "_compile", None)
    assert "0x222" in text_of(isa.load(path))


def value_in(path, *flags):
    return "0x222" if "0x222" in text_of(isa.load(path, flags=flags)) else "0x111"


@pytest.mark.parametrize("folder", ["plain", "back\\slash"])
@pytest.mark.parametrize("start", ['#include "v.h"', '#if __has_include("v.h")\n#include "v.h"\n#endif'])
def test_the_cache_sees_a_header_that_is_new(tmp_path, folder, start):
    path = tmp_path / folder / "k.cl"
    path.parent.mkdir()
    path.write_text(f"{start}\n#ifndef V\n#define V 0x111\n#endif\nkernel void k(global int *p) {{ *p = V; }}")
    (tmp_path / "v.h").write_text("")  # which the new one shadows
    flags = [f"-I{tmp_path}"] * start.startswith("#include")
    assert value_in(path, *flags) == "0x111"
    path.with_name("v.h").write_text("#define V 0x222")
    assert value_in(path, *flags) == "0x222"


def test_a_header_that_is_saved_during_a_build_leaves_nothing_stale(tmp_path, monkeypatch):
    path, header, compile_ = tmp_path / "k.cl", tmp_path / "v.h", compiler._compile
    path.write_text('#include "v.h"\nkernel void k(global int *p) { *p = V; }')
    header.write_text("#define V 0x111")
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "_compile", lambda *given: header.write_text("#define V 0x222") and compile_(*given))
        assert value_in(path) == "0x222"
    header.write_text("#define V 0x111")
    assert value_in(path) == "0x111"


def test_the_same_source_gives_the_same_bytes(monkeypatch, tmp_path):
    source = "kernel void k(global float *p) { *p = tanh(*p); }"
    first = isa.compile_source(source).file
    monkeypatch.setenv("RDNASIM_CACHE", str(tmp_path / "another"))
    assert isa.compile_source(source).file == first


def test_a_kernel_may_bring_its_own_built_ins():
    source = (
        "static uint get_global_id(int d) { return 0x777; } kernel void k(global uint *p) { *p = get_global_id(0); }"
    )
    assert "0x777" in text_of(isa.compile_source(source))


def test_ir_as_text_and_as_bitcode(tmp_path):
    (tmp_path / "k.ll").write_text(IR)
    (tmp_path / "k.bc").write_bytes(llvm.clang(IR, "-emit-llvm", language="ir", arch="gfx1201"))
    assert isa.load(tmp_path / "k.ll").target.name == "gfx1201"
    assert "0x4d" in text_of(isa.load(tmp_path / "k.bc", arch="gfx1201"))


@pytest.mark.parametrize(
    "text",
    [
        ".macro bump r\nv_add_nc_u32 \\r, 1, \\r\n.endm\n.rept 2\nbump v1\n.endr\ns_endpgm",
        "#define BUMP(r) v_add_nc_u32 r, 1, r\nBUMP(v1)\nBUMP(v1)\ns_endpgm",
    ],
)
def test_macro_assembly(text):
    kernel = isa.assemble(text, wave_size=64).kernel()
    assert [str(each) for each in kernel.program.instructions] == ["v_add_nc_u32_e32 v1, 1, v1"] * 2 + ["s_endpgm"]
    assert isa.load(kernel.file).kernel().descriptor.wave_size == 64


def test_an_error_names_the_users_file_and_line(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {\n  oops;\n}")
    with pytest.raises(isa.InputError) as error:
        isa.load(tmp_path / "k.cl")
    assert f"{tmp_path / 'k.cl'}:2:3: error" in str(error.value)


def test_without_clang_the_message_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(finder, "bundled_clang", lambda: None)
    with pytest.raises(isa.InputError, match=r"pip install ..\[clang\]"):
        isa.compile_source("kernel void k() {}")


def test_a_clang_that_does_not_know_the_target_is_passed_over(tmp_path):
    for name, script in (("clang", "exit 1"), ("clang-9", "exit 1"), ("clang-21", f'exec "{llvm.ZIG}" clang "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    assert finder.find_clang(isa.assemble("s_endpgm").target).command == (str(tmp_path / "clang-21"),)


def test_bitcode_keeps_its_target(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # a clang there may be older than the one that writes the bitcode
    bitcode = llvm.clang("kernel void k() {}", "-emit-llvm", language="cl", arch="gfx1201")
    (tmp_path / "k.bc").write_bytes(bitcode)
    assert bitcode.startswith(b"BC")
    assert isa.load(tmp_path / "k.bc").target.name == "gfx1201"
