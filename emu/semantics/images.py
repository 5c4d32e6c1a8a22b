"""Image loads, stores and queries: the instructions that name a texel by whole numbers."""

from emu.codegen import transfer
from emu.codegen.access import Memory
from emu.codegen.form import Form
from emu.codegen.operands import Op
from emu.codegen.transfer import Pointers
from emu.codegen.values import U32, Value, constant, first_of, select, to_mask
from emu.semantics.buffer_formats import FIRST_CHANNEL
from emu.semantics.buffers import put_channels, take_channels
from emu.semantics.image_addressing import ImageView
from emu.semantics.registry import instruction, refuse
from isa.addressing import IMAGE_ADDRESSES

refuse("image_bvh{,64,8,_dual}_intersect_ray", "ray tracing is not executed")
refuse("image_msaa_load", "multisampled images are not executed")
refuse("image_load{,_mip}_pck{,_sgn} image_store{,_mip}_pck image_gather4h", "packed texels are not executed")


class Addresses:
    """An image instruction's address registers, which are taken in order."""

    def __init__(self, op: Op) -> None:
        self._dwords = (dword for role in IMAGE_ADDRESSES if role in op.operands for dword in op.dwords(role))

    def take(self, count: int, *, halves: bool = False) -> list[Value]:
        dwords = [next(self._dwords) for _ in range((count + 1) // 2 if halves else count)]
        return [half for dword in dwords for half in dword.pieces(16)][:count] if halves else dwords


def components(op: Op) -> list[int]:
    """Which of the four the instruction's registers hold."""
    return [n for n in range(4) if op.modifier("dmask") >> n & 1] or [0]


def put_components(op: Op, image: ImageView, values: list[Value]) -> None:
    put_channels(op, image.layout, values, 0 if op.modifier("d16") else None)


def _locate(op: Op, memory: Memory, image: ImageView, size: int | Value) -> Pointers:
    """A texel outside the image reads as zeros, and is not written."""
    count = image.coordinates + ("lod" in op.form.traits)
    values = [*Addresses(op).take(count, halves=bool(op.modifier("a16"))), constant(0, U32)]
    position, number = image.position(values[: image.coordinates]), values[image.coordinates]
    level = image.level(number)
    lanes = to_mask(image.contains(level, position) & (number <= image.last_level)) & op.exec
    memory.note(addresses := image.address(level, position), lanes, size)
    return memory.in_global(addresses, lanes, size)


def in_image(op: Op, memory: Memory, size: int) -> Pointers:
    return _locate(op, memory, ImageView(op, memory), size)


def _has_halves(form: Form) -> bool:
    return "d16" in dict(form.modifiers)


@instruction("image_load{,_mip}", inexact=_has_halves)
def load_texel(op: Op) -> None:
    image = ImageView(op, memory := Memory(op, writing=False))
    dwords = transfer.read(_locate(op, memory, image, image.layout.size), image.layout.size)
    texel = image.selected(image.layout.unpack(dwords))
    put_components(op, image, [texel[n] for n in components(op)])


@instruction("image_store{,_mip}", inexact=_has_halves)
def store_texel(op: Op) -> None:
    """The descriptor's selects work backwards. Components that are not given are as for a buffer."""
    image, numbers = ImageView(op, memory := Memory(op, writing=True)), components(op)
    values = take_channels(op, image.layout, len(numbers), 0 if op.modifier("d16") else None)
    given, zero = dict(zip(numbers, values, strict=True)), constant(0, U32).broadcast(op.lanes)
    absent, selects = values[0] if op.form.generation == 12 else zero, image.field("channel_selects")
    channels = [
        first_of(*((selects.field(3 * n, 3) == pick, given.get(n, absent)) for n in range(4)), otherwise=zero)
        for pick in range(FIRST_CHANNEL, FIRST_CHANNEL + 4)
    ]
    transfer.write(_locate(op, memory, image, image.layout.size), image.layout.size, image.layout.pack(channels))


@instruction("image_get_resinfo")
def describe(op: Op) -> None:
    """The extents of a level, which has none if it is past the last, and the number of levels."""
    image, (number,) = ImageView(op, Memory(op, writing=False)), Addresses(op).take(1, halves=bool(op.modifier("a16")))
    width, height, slices = image.level(number).extents
    sizes = {"1D_ARRAY": [width, slices], "CUBE": [width, height, slices // 6]}.get(
        image.shape, [width, height, slices]
    )
    sizes = [select(number <= image.last_level, size, 0) for size in sizes[: image.coordinates]]
    answer = [*sizes, *[constant(0, U32)] * (3 - len(sizes)), image.last_level + 1]
    op.write_dwords("dst", [select(image.is_bound, answer[n], 0) for n in components(op)])
