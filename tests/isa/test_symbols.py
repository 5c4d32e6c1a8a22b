import struct

import pytest

import isa
from isa.symbols import choose_symbol

SCALE_F, SCALE_H = "_ZN4blas5scaleIfEEvPT_f", "_ZN4blas5scaleIDF16_EEvPT_f"
ADD_I, ADD_F, INNER_SUM, SUM = "_Z3addPi", "_Z3addPf", "_ZN2ns3sumEv", "_Z3sumv"
HIDDEN, STATIC = "_ZN12_GLOBAL__N_14fillEPi", "_ZL4copyPi.intern.abc"
SYMBOLS = [SCALE_F, SCALE_H, ADD_I, ADD_F, INNER_SUM, SUM, HIDDEN, STATIC, "plain"]


def test_demangling():
    assert isa.demangle(SCALE_H) == "void blas::scale<_Float16>(_Float16*, float)"
    assert [isa.demangle(name) for name in ("plain", "i", "_Z", "_Z3a\0b")] == ["plain", "i", "_Z", "_Z3a\0b"]
    assert isa.assemble(f"{ADD_I}: s_endpgm").kernel().demangled == "add(int*)"


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("scale<float>", SCALE_F),
        ("blas::scale<_Float16>", SCALE_H),
        ("void blas::scale<float>(float *,float)", SCALE_F),
        ("add(float*)", ADD_F),
        ("sum", SUM),
        ("ns::sum", INNER_SUM),
        ("fill", HIDDEN),
        ("copy", STATIC),
        (ADD_I, ADD_I),
    ],
)
def test_a_name_with_as_much_as_tells_it_apart(name, symbol):
    assert choose_symbol(name, SYMBOLS, "kernel") == symbol


def test_the_choices_are_listed_demangled():
    with pytest.raises(isa.InputError, match=r"add may be any of \n  add\(int\*\)\n  add\(float\*\)$"):
        choose_symbol("add", SYMBOLS, "kernel")
    with pytest.raises(isa.InputError, match=r"(?s)no kernel sca, only.*blas::scale<float>"):
        choose_symbol("sca", SYMBOLS, "kernel")


def test_variables():
    code = isa.assemble("""
        one: s_endpgm
        .data
        .type _ZN2ns5scaleE,@object
        _ZN2ns5scaleE: .long 7
        .size _ZN2ns5scaleE, 4
        .type shared.managed,@object
        shared.managed: .long 9
        .size shared.managed, 4
        .section .bss
        .p2align 3
        .type shared,@object
        shared: .zero 8
        .size shared, 8
    """)
    module, scale = code.variable("scale")
    assert (scale.demangled, scale.size, module.image[scale.address]) == ("ns::scale", 4, 7)
    shared, pointer = code.variable("shared")[1], module.variables["shared"].address
    assert (shared.size, module.image[shared.address]) == (4, 9)
    assert pointer in module.pointers and struct.unpack_from("<Q", module.image, pointer) == (shared.address,)
    kernel = code.kernel()
    assert kernel.image is module.image
    assert kernel.image[kernel.descriptor_address :].startswith(kernel.descriptor.to_bytes())
    with pytest.raises(isa.InputError, match="no variable other, only"):
        code.variable("other")
