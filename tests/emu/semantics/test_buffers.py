"""Buffer descriptors: range checks, swizzles and formats."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from tests.emu.semantics.bench import FAMILIES, INSTRUCTION_SETS, check, covers, is_rdna4, mask_of, names, states
from tests.emu.semantics.exact import F16, F32, NEAREST, TOWARD_ZERO, Env, real, rounded
from tests.emu.semantics.integer_references import limited, packed, signed
from tests.emu.semantics.samples import words
from tests.emu.semantics.spaces import (
    RAW_BUFFER,
    descriptor,
    noise,
    read,
    registers,
    returning,
    with_some_lanes_off,
    write,
)

ADD_LANE = 1 << 23


def bounds_case(arch, name, addressing, select, stride, records, swizzle, extra=0):
    """The index is in v8 and the offset in v9. The scalar offset is 8, and the instruction's is 4."""
    size, options = int(name.rpartition("_")[2][1:]) // 8, ((RAW_BUFFER & 0x0FFFFFFF) | (select << 28)) ^ extra
    step = stride * (1, 4, 8, 32)[(options >> 18) & 3 if is_rdna4(arch) else 0]
    is_bound, unit, interleaved = options & (ADD_LANE | 0x3F000), min(size, 4), 8 << ((options >> 21) & 3)
    is_swizzled = swizzle and ("idxen" in addressing or options & ADD_LANE)

    def locate(index, offset):
        outside_record = index >= records or offset + unit > step
        raw = outside_record if is_swizzled and stride else 8 + offset + unit > records
        if not is_bound or (outside_record, index >= records, records == 0, raw)[select]:
            return None
        if not is_swizzled:
            return 8 + index * step + offset
        (block, record), (element, byte) = divmod(index, interleaved), divmod(offset, 2 << swizzle)
        return 8 + block * interleaved * step + (element * interleaved + record) * (2 << swizzle) + byte

    def model(state, memory):
        for skip, lane in product(range(0, size, 4), np.flatnonzero(mask_of(state)).tolist()):
            row = state["v"][lane]
            index = int(row[8]) if "idxen" in addressing else lane * bool(options & ADD_LANE)
            at = locate(index, int(row[9]) * ("offen" in addressing) + 4 + skip)
            old, data = 0 if at is None else read(memory, at, unit), int(row[skip // 4])
            if at is not None and "load" not in name:
                write(memory, at, unit, data + old * ("atomic" in name))
            if "store" not in name:
                row[skip // 4] = old

    address = {"": "off", "offen": "v9", "idxen": "v8", "idxen offen": "v[8:9]"}[addressing]
    text = f"{name} {registers(0, size)}, {address}, s[48:51], s52 {addressing} offset:4 " + returning(arch) * (
        "atomic" in name
    )
    return f"{descriptor(records, options, stride | (swizzle << 14))}s_mov_b32 s52, 8\n{text}", model


def check_bounds(cases, arch, lanes=32, offsets=None):
    rng = np.random.default_rng(1)
    before = with_some_lanes_off(states(len(cases), 2, lanes=lanes, rng=rng))
    before["v"][..., 8] = np.arange(lanes)
    before["v"][..., 9] = 4 * rng.integers(8, size=lanes) if offsets is None else offsets
    check(cases, before, arch, noise(before, rng, 16384))


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize("name", ["buffer_load_b128", "buffer_store_b64", "buffer_load_u16", "buffer_atomic_add_u32"])
def test_range_checks_and_swizzles(arch, name):
    settings = product(range(4), (0, 3, 22, 1000), (0, 1, 3))
    cases = [
        bounds_case(arch, name, "idxen offen", select, 48, records, swizzle) for select, records, swizzle in settings
    ]
    cases += [bounds_case(arch, name, "idxen offen", 0, 16, 20, 0, extra) for extra in (0, 1 << 18, 2 << 18)]
    cases += [bounds_case(arch, name, "idxen offen", 3, 48, 30, 1, stride << 21) for stride in range(4)]
    cases += [bounds_case(arch, name, "idxen offen", 2, 48, 30, 0, 0x16000)]  # no format, so nothing is bound
    check_bounds(cases, arch)


@pytest.mark.parametrize("arch", FAMILIES)
def test_other_ways_to_address_in_wave64(arch):
    settings = product(("", "offen", "idxen"), (0, 1), (0, ADD_LANE))
    check_bounds(
        [bounds_case(arch, "buffer_load_b64", way, 1, 48, 50, swizzle, lane) for way, swizzle, lane in settings],
        arch,
        64,
    )


@pytest.mark.parametrize("arch", FAMILIES)
def test_a_sign_extended_base_is_no_swizzle_without_an_index(arch):
    """RADV makes the descriptor of a shader's constants from its PC, whose top 16 bits are set."""
    check_bounds([bounds_case(arch, "buffer_load_b128", "offen", 3, 0x3FFF, 44, 3)], arch)


@pytest.mark.parametrize("arch", FAMILIES)
def test_huge_offsets_do_not_wrap_into_the_buffer(arch):
    offsets = np.resize([0xFFFFFFFB, 0xFFFFFFF8, 0xFFFFFFF0, 0x80000000, 72, 80, 84, 88], 32)
    check_bounds(
        [bounds_case(arch, f"buffer_{way}_b128", "offen", 3, 0, 100, 0) for way in ("load", "store")],
        arch,
        offsets=offsets,
    )


# In the order of their numbers, from 1. A name lists the widths from the top bit down.
FIXED = "{UNORM,SNORM,USCALED,SSCALED,UINT,SINT"
FORMATS = names(f"""
    8_{FIXED}}} 16_{FIXED},FLOAT}} 8_8_{FIXED}}} 32_{{UINT,SINT,FLOAT}} 16_16_{FIXED},FLOAT}} 10_11_11_FLOAT
    11_11_10_FLOAT 10_10_10_2_{{UNORM,SNORM,UINT,SINT}} 2_10_10_10_{FIXED}}} 8_8_8_8_{FIXED}}} 32_32_{{UINT,SINT,FLOAT}}
    16_16_16_16_{FIXED},FLOAT}} 32_32_32_{{UINT,SINT,FLOAT}} 32_32_32_32_{{UINT,SINT,FLOAT}}
""")


def convert(number, kind, rounding=NEAREST):
    """A NaN keeps its payload as it is."""
    if number.nan:
        return Env(0, False, kind).nan(number).bits
    return (rounded(kind, number.value, rounding) if number.value else kind.of(number.float)).bits


def from_memory(bits, width, kind):
    if kind == "FLOAT":
        return bits if width == 32 else convert(real(F16, bits << (0 if width == 16 else 15 - width)), F32)
    number = signed(bits, width) if kind[0] == "S" else bits
    if "NORM" in kind:
        number = max(Fraction(number, 2 ** (width - (kind[0] == "S")) - 1), -1)
    return number % 2**32 if "INT" in kind else rounded(F32, Fraction(number)).bits if number else 0


def to_memory(bits, width, kind):
    number, is_signed = real(F32, bits), kind[0] == "S"
    if "INT" in kind:
        return limited(signed(bits, 32) if is_signed else bits, width, is_signed=is_signed)
    if kind != "FLOAT":
        scaled = (
            0 if number.nan else Fraction(sorted((-is_signed, number.float, 1))[1]) * (2 ** (width - is_signed) - 1)
        )
        return int(math.copysign(1, scaled)) if width == 2 and is_signed and abs(scaled) == 0.5 else round(scaled)
    if width == 32:
        return bits
    precision = 10 if width == 16 else width - 5
    if number.nan:
        return (number.negative << 15) + (31 << precision) + (((bits % 2**23) >> (23 - precision)) or 1)
    return 0 if number.negative and width < 16 else convert(number, F16, TOWARD_ZERO) >> (10 - precision)


def format_case(arch, name, format_, selects=(4, 5, 6, 7)):
    *widths, kind = format_.split("_")
    widths, count, typed = [int(width) for width in widths[::-1]], len(name.rpartition("_")[2]), name[0] == "t"
    starts, size, first = np.cumsum([0, *widths]).tolist(), sum(widths) // 8, int("_hi" in name)

    def load(row, memory, at):
        stored = read(memory, at, size) if at + size <= 480 else 0
        channels = [
            from_memory((stored >> start) % 2**width, width, kind) for start, width in zip(starts, widths, strict=False)
        ]
        choices = [0, 1 if "INT" in kind else F32.of(1).bits, 0, 0, *(channels * 4)]
        values = ([*channels, 0, 0, 0] if typed else [choices[select] for select in selects])[:count]
        if "d16" not in name:
            row[:count] = values
            return
        rounding = TOWARD_ZERO if widths[0] == 32 else NEAREST
        halves = [value % 65536 if "INT" in kind else convert(real(F32, value), F16, rounding) for value in values]
        row.view(np.uint16)[first : first + count] = halves

    def store(row, memory, at):
        values = row[:count].tolist()
        if "d16" in name:
            halves = row.view(np.uint16)[first : first + count].tolist()
            values = [from_memory(half, 16, kind if "INT" in kind else "FLOAT") for half in halves]
        values += [values[0] if is_rdna4(arch) else 0] * 3
        if at + size <= 480:
            fields = zip(values, widths, starts, strict=False)
            write(
                memory,
                at,
                size,
                sum((to_memory(value, width, kind) % 2**width) << start for value, width, start in fields),
            )

    def model(state, memory):
        for lane in np.flatnonzero(mask_of(state)).tolist():
            (load if "load" in name else store)(state["v"][lane], memory, 16 * lane)

    options = 0x3000_0000 | packed(selects, 3) | (0 if typed else (FORMATS.index(format_) + 1) << 12)
    text = (
        f"{name} {registers(0, count * (2 if 'd16' in name else 4))}, v8, s[48:51], null "
        + f"format:[BUF_FMT_{format_}] " * typed
    )
    return f"{descriptor(480, options)}{text}offen", model, "f32" if "INT" not in kind else "u32"


def check_formats(cases, arch, rounds):
    rng = np.random.default_rng(2)
    before = with_some_lanes_off(states(len(cases), rounds, rng=rng))
    before["v"][..., 8] = 16 * np.arange(32)
    memory = words("u16", (*before.shape, 128), rng).reshape(*before.shape, -1).view(np.uint8)
    for number, (text, _, type_) in enumerate(cases):
        before["v"][:, number, :, :4] = words("f16" if "d16" in text else type_, (rounds, 32, 4), rng)[..., 0]
    check([each[:2] for each in cases], before, arch, memory)


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize("name", ["buffer_load_format_xyzw", "buffer_store_format_xyzw", "buffer_load_d16_format_xyzw"])
def test_every_format(arch, name):
    assert len(FORMATS) == 63
    check_formats([format_case(arch, name, format_) for format_ in FORMATS], arch, 3)


def test_channel_selects():
    selects = [(7, 6, 5, 4), (0, 1, 4, 4), (4, 5, 0, 1)]
    formats = ["8_8_8_8_UNORM", "16_16_SINT", "32_32_32_FLOAT"]
    check_formats(
        [format_case("gfx1100", "buffer_load_format_xyzw", *each) for each in product(formats, selects)], "gfx1100", 2
    )


FORMATTED = names("{,t}buffer_{load,store}{,_d16}_format_{x,xy,xyz,xyzw} buffer_{load,store}_d16_hi_format_x")


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers(FORMATTED)
def test_every_formatted_instruction(arch):
    formats = ["2_10_10_10_SNORM", "16_16_FLOAT", "8_8_8_8_SINT", "32_32_32_FLOAT", "16_UINT"]
    check_formats([format_case(arch, name, formats[number % 5]) for number, name in enumerate(FORMATTED)], arch, 2)
