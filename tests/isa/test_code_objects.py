import re
import struct
from functools import cache

import pytest

import isa
from isa.instruction import Space
from isa.objects.relink import linked
from isa.targets import TARGETS
from tests.isa import llvm
from tests.isa.containers import bundle, compressed, host_binary, packed_by_tinygrad
from tests.isa.programs import HAND_WRITTEN, OPENCL, essentials

END = bytes.fromhex("0000b0bf")


@cache
def built(form, arch="gfx1100"):
    if form == "relinked":
        return linked(built("unlinked"), TARGETS[arch])
    if form == "assembled":
        return isa.assemble(llvm.clang(OPENCL, "-O2", "-S", language="cl", arch=arch).decode()).file
    return (
        llvm.link(built("unlinked", arch)) if form == "linked" else llvm.clang(OPENCL, "-O2", language="cl", arch=arch)
    )


def addresses_taken(kernel):
    """What each `s_getpc_b64` and the addition after it come to."""
    instructions = kernel.program.instructions
    for index, instruction in enumerate(instructions):
        if instruction.opcode.name == "s_getpc_b64":
            addition = next(each for each in instructions[index:] if each.opcode.name == "s_add_u32")
            assert addition.operands[-1].space is Space.CONSTANT
            yield (instruction.address + 4 + addition.operands[-1].value) % (1 << 32)


@pytest.mark.parametrize("form", ["unlinked", "linked", "relinked", "assembled"])
def test_kernels_metadata_and_relocations(form):
    loaded = isa.load(built(form))
    assert sorted(loaded.kernel_names) == ["first", "second"]
    kernel = loaded.kernel("first")
    stated = [(each.offset, each.size, each.kind) for each in kernel.arguments[:3]]
    assert stated == [(0, 8, "global_buffer"), (8, 4, "by_value"), (12, 4, "dynamic_shared_pointer")]
    assert (kernel.required_block, kernel.max_block_threads) == ((64, 2, 1), 128)
    assert kernel.program.instructions[kernel.program.entry].address == kernel.entry_address
    assert loaded.entry_addresses["second"] not in kernel.program.index_at

    def pointee(address):
        return struct.unpack_from("<Q", kernel.image, address)[0] if address in kernel.pointers else address

    assert {11, 33} <= {struct.unpack_from("<i", kernel.image, pointee(place))[0] for place in kernel.pointers}
    reached = {pointee(address) for address in addresses_taken(kernel)}
    assert any(address in kernel.program.index_at for address in reached)  # twice()
    assert 7 in {struct.unpack_from("<i", kernel.image, address)[0] for address in reached}  # counter


def test_metadata_that_leaves_the_arguments_out():
    unlisted = re.sub(r" +\.args:\n.*\n", "", HAND_WRITTEN)
    assert isa.assemble(unlisted).kernel().arguments is None
    assert isa.assemble(unlisted.replace("kernarg_segment_size: 8", "kernarg_segment_size: 0")).kernel().arguments == ()


def test_choosing_a_kernel():
    loaded = isa.load(built("linked"))
    with pytest.raises(isa.InputError, match="2 kernels, so name one with --kernel"):
        loaded.kernel()
    with pytest.raises(isa.InputError, match="no kernel third, only"):
        loaded.kernel("third")
    assert isa.assemble("_ZN2ns5saxpyEPff: s_endpgm").kernel("saxpy").name == "_ZN2ns5saxpyEPff"


def test_targets():
    assert isa.load(built("unlinked"), arch="gfx1102").target.name == "gfx1102"
    assert isa.load(llvm.clang("s_endpgm\n", arch="gfx12-generic")).target.name == "gfx1200"
    with pytest.raises(isa.InputError, match="is for gfx1100, so it cannot run on gfx1200"):
        isa.load(built("unlinked"), arch="gfx1200")
    with pytest.raises(isa.InputError, match="is for gfx90a; rdnasim knows RDNA3 and RDNA4"):
        isa.load(built("unlinked", "gfx90a"))


def test_an_undefined_symbol_is_named():
    code = llvm.clang("void missing(void); kernel void k() { missing(); }", "-O2", language="cl")
    with pytest.raises(isa.InputError, match="uses `missing`, which it does not define"):
        isa.load(code)


def test_what_tinygrad_packs(tmp_path):
    descriptor = isa.assemble(HAND_WRITTEN).kernel().descriptor
    path = tmp_path / "kernel.hsaco"
    path.write_bytes(packed_by_tinygrad(END, descriptor.to_bytes()))
    with pytest.raises(isa.InputError, match="--arch"):
        isa.load(path)
    (tmp_path / "capture.json").write_text('{"arch": "gfx1201"}', encoding="utf-16")
    kernel = isa.load(path).kernel()
    assert (kernel.target.name, kernel.entry_address, kernel.descriptor) == ("gfx1201", 256, descriptor)


def test_a_pal_shader():
    kernel = isa.load(llvm.pal_shader()).kernel()
    assert (kernel.name, kernel.descriptor.wave_size) == ("_amdgpu_cs_main", 64)


def test_raw_machine_code(tmp_path):
    (tmp_path / "code.bin").write_bytes(END)
    kernel = isa.load(tmp_path / "code.bin", arch="gfx1200", wave_size=64).kernel()
    assert [str(each) for each in kernel.program.instructions] == ["s_endpgm"]
    assert essentials(isa.load(kernel.file).kernel()) == essentials(kernel)


@pytest.mark.parametrize("packing", [None, (1, 0), (2, 0), (2, 1), (3, 1)])
def test_bundles(packing):
    data = bundle({"gfx90a:xnack-": b"other", "gfx1100": built("linked"), "gfx1200": built("linked", "gfx1200")})
    data = compressed(data, *packing) if packing else data
    assert isa.load(data, arch="gfx1200").file == built("linked", "gfx1200")
    with pytest.raises(isa.InputError, match="code for gfx1100, gfx1200; choose one with --arch"):
        isa.load(data)
    with pytest.raises(isa.InputError, match="no code for gfx1151, only for gfx90a, gfx1100, gfx1200"):
        isa.load(data, arch="gfx1151")


def test_a_host_binary_with_several_source_files(tmp_path):
    other = isa.assemble(HAND_WRITTEN).file
    loaded = isa.load(
        host_binary(tmp_path, compressed(bundle({"gfx1100": other})), bundle({"gfx1100": built("linked")}))
    )
    assert sorted(loaded.kernel_names) == ["count", "first", "second"]
    assert (loaded.kernel("count").file, loaded.kernel("first").file) == (other, built("linked"))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("k.hsaco", lambda: b"", "is empty"),
        ("k.hsaco", lambda: b"version https://git-lfs", "no ELF code object"),
        ("k.hsaco", lambda: built("linked")[:1000], "cut short"),
        ("k.hsaco", lambda: built("linked")[:18] + b"\x3e" + built("linked")[19:], "not for an AMD GPU"),
        ("k.hsaco", lambda: bundle({"gfx1100": built("linked")})[:-9], "cut short"),
        ("k.hsaco", lambda: compressed(bytes(99), claimed=1 << 40), "more than the limit"),
        ("k.hsaco", lambda: compressed(bytes(1 << 24), claimed=100), "damaged"),
        ("k.o", lambda: llvm.clang("s_endpgm\n.bss\n.zero 1 << 40\n"), "the limit is 1,073,741,824"),
        ("k.bin", lambda: END[:3], "4-byte words"),
        ("k.bin", lambda: END * (5 << 20), "more than the limit"),
        ("k.py", lambda: b"import triton", "a program, not a kernel"),
    ],
)
def test_refusals(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data())
    with pytest.raises(isa.InputError, match=f"{name}: .*{message}"):
        isa.load(tmp_path / name)
