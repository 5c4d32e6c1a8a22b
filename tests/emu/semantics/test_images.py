"""Image instructions, on linear surfaces. tests/emu/hosts/amdgpu compares formats and filters with lavapipe's."""

import math
import operator
import struct
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from emu import GuestFault
from tests.emu.semantics.bench import (
    FAMILIES,
    INSTRUCTION_SETS,
    SCC,
    check,
    covers,
    execute,
    is_rdna4,
    mask_of,
    names,
    present,
    states,
)
from tests.emu.semantics.integer_references import signed
from tests.emu.semantics.spaces import noise, read, returning, with_some_lanes_off, write
from tests.emu.semantics.surfaces import (
    MEMORY_BYTES,
    R32_UINT,
    RG32_FLOAT,
    RGBA8_SRGB,
    RGBA8_UINT,
    SHARED_EXPONENT,
    Surface,
)


def start(cases, lanes=32):
    """States whose addresses are small numbers, some of them outside the image; and memory."""
    rng = np.random.default_rng(1)
    before = with_some_lanes_off(states(cases, 2, lanes=lanes, rng=rng))
    before["s"][..., SCC] = 1
    before["v"][..., 4:8] = rng.choice([0, 0, 0, 1, 1, 2, 3, 5, 2**32 - 1], before["v"][..., 4:8].shape)
    return before, noise(before, rng, MEMORY_BYTES)


def each_lane(function):
    def model(state, memory):
        for lane in np.flatnonzero(mask_of(state)).tolist():
            function(state["v"][lane], memory)

    return model


def locating(surface, name, halves=False):
    """How many address registers it takes, and a function from a lane's registers to its texel's offset."""
    axes = {"1D": "x", "1D_ARRAY": "xz", "2D": "xy"}.get(surface.shape, "xyz") + "l" * name.endswith("mip")

    def locate(row):
        values = dict(zip(axes, (row[4:].view(np.uint16) if halves else row[4:]).tolist(), strict=False))
        return surface.offset(*(values.get(axis, 0) for axis in "xyzl"))

    return -(-len(axes) // (1 + halves)), locate


def transfer_case(surface, name, mask=15, modifiers=""):
    (count, locate), picked = locating(surface, name, "a16" in modifiers), [n for n in range(4) if mask >> n & 1]
    channels = 4 if surface.format == RGBA8_UINT else 2
    width = surface.size // channels

    def load(row, memory):
        at = locate(row)
        texel = [0, 1, 0, 0, *(0 if at is None else read(memory, at + n * width, width) for n in range(channels))]
        (row.view(np.uint16) if "d16" in modifiers else row)[: len(picked)] = [
            texel[surface.selects[n]] for n in picked
        ]

    def store(row, memory):
        values = (row.view(np.uint16) if "d16" in modifiers else row).tolist()
        given = dict(zip(picked, values, strict=False))
        for channel in range(channels * (locate(row) is not None)):
            value = given.get(surface.selects.index(4 + channel), values[0] * is_rdna4(surface.arch))
            write(memory, locate(row) + channel * width, width, min(value, 256**width - 1))

    data = -(-len(picked) // (1 + ("d16" in modifiers)))
    text = surface.instruction(name, data, count, f"dmask:{mask} {modifiers}")
    return text, each_lane(load if "load" in name else store)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers("image_{load,store}{,_mip}")
def test_loads_and_stores(arch):
    flat, bgra = Surface(arch, extents=(5, 3, 1)), Surface(arch, format=RGBA8_UINT, size=4, selects=(6, 5, 4, 7))
    cases = [transfer_case(replace(flat, first_level=1), "image_load"), transfer_case(flat, "image_store", 2)]
    cases += [transfer_case(bgra, f"image_{way}_mip", 13, "a16 d16") for way in ("load", "store")]
    for shape, extents in {"3D": (5, 4, 4), "1D_ARRAY": (6, 1, 4), "2D_ARRAY": (4, 4, 3)}.items():
        surface = Surface(arch, shape, extents=extents, first_layer=int(shape != "3D"))
        cases.append(transfer_case(surface, "image_load_mip"))
    before, memory = start(len(cases))
    check(cases, before, arch, memory)


@pytest.mark.parametrize("arch", FAMILIES)
def test_every_texel_of_a_swizzled_surface_has_a_place_of_its_own(arch):
    """A wave stores each row of each level, and then reads them all. The bank bits of the base change nothing."""
    surface = Surface(arch, format=R32_UINT, size=4, extents=(29, 9, 1), levels=4, swizzle_mode=5)
    rows = [(y, level) for level in range(4) for y in range(surface.extent(level)[1])]

    def on_each_row(name, base, then):
        *set_up, line = surface.instruction(name, 1, 3, "dmask:1").splitlines()
        steps = (
            f"v_mov_b32 v5, {y}\nv_mov_b32 v6, {level}\nv_add_nc_u32 v0, {100 * n}, v63\n"
            for n, (y, level) in enumerate(rows)
        )
        return "\n".join([*set_up, f"s_or_b32 s48, s48, {base}", *(f"{step}{line}\n{then}" for step in steps)])

    total = "v_mul_lo_u32 v1, v1, 31\nv_add_nc_u32 v1, v1, v0"
    text = f"v_mov_b32 v4, v63\n{on_each_row('image_store_mip', 3, '')}\n{on_each_row('image_load_mip', 12, total)}"
    memory = np.zeros((1, 1, MEMORY_BYTES), np.uint8)
    expected = np.zeros(32, np.uint32)
    for n, (_, level) in enumerate(rows):
        expected = expected * 31 + (np.arange(32) < surface.extent(level)[0]) * (
            np.arange(32, dtype=np.uint32) + 100 * n
        )
    assert execute([text], states(1), arch, memory)["v"][0, 0, :, 1].tolist() == expected.tolist()
    assert memory.view(np.uint32)[0, 0, :32].tolist() == [100 * y + x for y in range(4) for x in range(8)]


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize(
    ("format_", "colour", "bits"),
    [(RGBA8_SRGB, (0.2158605, 0.000303527, 1, 0.2), 0x33FF0180), (SHARED_EXPONENT, (1, 0.5, 2**-8, 1), 0x80050100)],
)
def test_formats_that_only_images_have(arch, format_, colour, bits):
    surface = Surface(arch, format=format_, size=4, levels=1, selects=(4, 5, 6, 7 if format_ == RGBA8_SRGB else 1))
    before, memory = states(1), np.zeros((1, 1, 1024), np.uint8)
    before["v"][..., :4] = np.float32(colour).view(np.uint32)
    text = "\n".join(surface.instruction(name, 4, 2, "dmask:15") for name in ("image_store", "image_load"))
    after = execute([text], before, arch, memory)
    assert read(memory[0, 0], 0, 4) == bits
    assert after["v"][0, 0, 0, :4].view(np.float32) == pytest.approx(colour, rel=1e-6)


def as_floats(type_, function):
    def change(old, data):
        return function(*(np.uint32([bits]).view(type_) for bits in (old, data))).view(np.uint32).item()

    return change


ATOMICS = {
    "swap": lambda old, a: a,
    "{add,add_uint}": operator.add,
    "{sub,sub_uint}": operator.sub,
    "{umin,min_uint}": min,
    "{umax,max_uint}": max,
    "{smin,min_int}": lambda old, a: min(signed(old, 32), signed(a, 32)),
    "{smax,max_int}": lambda old, a: max(signed(old, 32), signed(a, 32)),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "{inc,inc_uint}": lambda old, a: 0 if old >= a else old + 1,
    "{dec,dec_uint}": lambda old, a: old - 1 if 0 < old <= a else a,
    "cmpswap": lambda old, a, b: a if old == b else old,
    "add_flt": as_floats(np.float32, np.add),
    "min_flt": as_floats(np.float32, np.minimum),
    "max_flt": as_floats(np.float32, np.maximum),
    "pk_add_f16": as_floats(np.float16, np.add),
    "pk_add_bf16": as_floats(ml_dtypes.bfloat16, np.add),
}
CHANGES = {name: change for pattern, change in ATOMICS.items() for name in names(f"image_atomic_{pattern}")}


def atomic_case(arch, name, size):
    surface = Surface(arch) if size == 8 else Surface(arch, format=R32_UINT, size=4)
    (count, locate), values = locating(surface, name), 1 + name.endswith("cmpswap")

    def update(row, memory):
        at, data = locate(row), row[:4].view(f"u{size}")
        old = 0 if at is None else read(memory, at, size)
        if at is not None:
            write(memory, at, size, CHANGES[name](old, *data[:values].tolist()))
        data[0] = old

    dwords = values * size // 4
    return surface.instruction(name, dwords, count, f"dmask:{2**dwords - 1} {returning(arch)}"), each_lane(update)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers(CHANGES)
def test_atomics(arch):
    cases = [atomic_case(arch, name, 4) for name in present(arch, CHANGES)]
    cases += [atomic_case(arch, f"image_atomic_{name}", 8) for name in ("xor", "cmpswap")]
    before, memory = start(len(cases))
    words = [0x3C003C00, 0xC1204000, 0x40404248]  # ordinary numbers in every type, and few, so that some are equal
    before["v"][..., :4] = np.take(words, before["v"][..., :4] % 3)
    memory.view(np.uint32)[:] = np.take(words, memory.view(np.uint32) % 3)
    check(cases, before, arch, memory)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers("image_get_resinfo")
def test_sizes(arch):
    def case(surface, sizes):
        def describe(row, _):
            level, levels = int(row[4]), surface.levels - surface.first_level
            row[:4] = [*(sizes(*surface.extent(level)) if level < levels else (0, 0, 0)), levels]

        return surface.instruction("image_get_resinfo", 4, 1, "dmask:15"), each_lane(describe)

    cases = [
        case(Surface(arch, extents=(16384, 300, 1), first_level=1), lambda x, y, _: (x, y, 0)),
        case(Surface(arch, "3D", extents=(9, 5, 12)), lambda *all_: all_),
        case(Surface(arch, "1D_ARRAY", extents=(9, 1, 12), first_layer=2), lambda x, _, layers: (x, layers, 0)),
        case(Surface(arch, "CUBE", extents=(8, 8, 12)), lambda x, y, faces: (x, y, faces // 6)),
    ]
    before, memory = start(len(cases))
    check(cases, before, arch, memory)


SAMPLES = names("""image_sample{,_c}{,_l,_lz,_cl,_b,_b_cl}{,_o} image_sample{,_c}_d{,_cl}{,_o}{,_g16}
    image_gather4{,_c}{,_l,_lz,_cl,_b,_b_cl} image_gather4_{o,lz_o,c_lz_o} image_get_lod""")
LESS = 1 << 12


def trilinear(arch, first_word=LESS, border=0):
    """A sampler that repeats."""
    return [first_word, 15 << 8 << 12 + is_rdna4(arch), 1 << 20 | 1 << 22 | 2 << 26, border << 30]


def sample_case(arch, name):
    """Across a quad, u moves by one texel of level 0. Every number here is exact in f32."""
    surface, words = Surface(arch, format=RG32_FLOAT), set(name.split("_"))
    bias, reference, explicit, clamp, shift = 0.25, 7.5, 0.75, 1.25, (-3, 2) if "o" in words else (0, 0)
    gradients = struct.unpack("2I", struct.pack("4e", 0.125, 0, 0, 0.5)) if "g16" in words else (0.125, 0.0, 0.0, 0.5)
    first = [*[0x023D] * ("o" in words), *[bias] * ("b" in words), *[reference] * ("c" in words)]
    first += gradients * ("d" in words)
    last = [explicit] * ("l" in words) + [clamp] * ("cl" in words)
    lod = max(("d" in words) + bias * ("b" in words) + explicit * ("l" in words), clamp * ("cl" in words))

    def around(memory, level, u, v):
        """The weights and values of the second channel, or the first's comparisons, in the order of a gather."""
        width, height, _ = surface.extent(level)
        (x, across), (y, down) = (
            divmod(t * n + step - 0.5, 1) for t, n, step in zip((u, v), (width, height), shift, strict=True)
        )
        for i, j in ((0, 1), (1, 1), (1, 0), (0, 0)):
            red, green = struct.unpack_from(
                "2f", memory, surface.offset(int(x + i) % width, int(y + j) % height, 0, level)
            )
            yield abs(1 - i - across) * abs(1 - j - down), reference < red if "c" in words else green

    def sample(row, memory):
        u, v = row[14:16].view(np.float32).tolist()
        level, part = math.floor(lod), lod % 1
        if "gather4" in words:
            result = [value for _, value in around(memory, round(lod), u, v)]
        else:
            shares = ((level, 1 - part), (level + 1, part))
            result = [sum(share * weight * value for n, share in shares for weight, value in around(memory, n, u, v))]
        result = [0.0, 0.0] if "lod" in words else result
        row[: len(result)] = np.float32(result).view(np.uint32)
        row[4 : 4 + len(operands)] = [row[int(each[1:])] if isinstance(each, str) else _bits(each) for each in operands]

    operands = [*first, "v14", "v15", *last]
    moves = "".join(f"v_mov_b32 v{4 + n}, {each}\n" for n, each in enumerate(operands))
    data, mask = (4, 2) if "gather4" in words else (2, 3) if "lod" in words else (1, 2)
    return moves + surface.instruction(name, data, len(operands), f"dmask:{mask}", trilinear(arch)), each_lane(sample)


def _bits(number):
    return number if isinstance(number, int) else np.float32(number).view(np.uint32)


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@covers(SAMPLES)
def test_samples_and_gathers(arch):
    cases, rng = [sample_case(arch, name) for name in SAMPLES], np.random.default_rng(2)
    before = states(len(cases), rng=rng)
    before["s"][..., SCC] = 1
    corners = rng.integers(-64, 128, (len(cases), 8, 2)).repeat(4, axis=1) / 64
    before["v"][0, ..., 14:] = np.float32(corners + [[lane % 2 / 8, 0] for lane in range(32)]).view(np.uint32)
    check(cases, before, arch, rng.integers(16, size=(1, len(cases), 512)).astype(np.float32).view(np.uint8))


@pytest.mark.parametrize("arch", FAMILIES)
def test_what_is_not_executed_stops_the_run(arch):
    surface, custom_border = Surface(arch), trilinear(arch, 6, border=3)
    for text, reason in [
        (replace(surface, format=109).instruction("image_load", 4, 2, "dmask:15"), "its image has format 109"),
        (surface.instruction("image_sample_lz", 1, 2, "dmask:2", custom_border), "custom border"),
        (replace(surface, shape="CUBE").instruction("image_sample_lz", 1, 3, "dmask:2", trilinear(arch)), "cube maps"),
        (surface.instruction("image_load", 2, 2, "dmask:1 tfe"), "partly resident"),
        (replace(surface, extents=(8, 400, 1)).instruction("image_load", 4, 2, "dmask:15"), "outside every buffer"),
    ]:
        with pytest.raises(GuestFault, match=f"image_.*{reason}"):
            execute([text], states(1), arch, np.zeros((1, 1, 2048), np.uint8))
