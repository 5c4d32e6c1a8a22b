"""Samples and gathers. The loops over levels and texels run with the kernel, which keeps the handlers small."""

import math
from collections.abc import Iterator

from emu.codegen import transfer
from emu.codegen.access import Memory
from emu.codegen.floats import HALF, widen
from emu.codegen.flow import load, loop, spill, store, when
from emu.codegen.form import Unsupported
from emu.codegen.operands import Op
from emu.codegen.values import BOOL, F32, I32, U32, U64, Value, any_lane, constant, intrinsic, maximum, select, to_mask
from emu.semantics.image_addressing import ImageView
from emu.semantics.images import Addresses, components, put_components
from emu.semantics.registry import instruction
from emu.semantics.samplers import Sampler, limited
from emu.semantics.transcendental import log2

_GATHERED = (2, 3, 1, 0)  # the corners that a gather gives, where a corner's bit 0 is x and its bit 1 is y


class Sample:
    """The operands of one instruction."""

    def __init__(self, op: Op) -> None:
        self._op, self._memory, self._addresses = op, Memory(op, writing=False), Addresses(op)
        self.image = image = ImageView(op, self._memory)
        if image.shape == "CUBE":
            raise Unsupported("cube maps are not sampled")
        self.sampler, traits, has_halves = Sampler(op, self._memory, image), op.form.traits, bool(op.modifier("a16"))
        (self._offsets,) = self._addresses.take("texel_offset" in traits) or [constant(0, U32)]
        bias = self._floats("bias" in traits, has_halves)
        self._reference = self._floats("compare" in traits)
        gradients = [self._floats(image.axes, "g16" in traits) for _ in range(2 * ("gradients" in traits))]
        values = self._floats(image.coordinates + ("lod" in traits), has_halves)
        self._coordinates, last = values[: image.coordinates], values[-1]
        words = op.form.name.split("_")
        if "l" in words or "lz" in words:
            lod = last if "l" in words else constant(0, F32)
        else:
            lod = sum(bias, self._lod_of(gradients or self._across_quads()))
        self._noted = spill(nowhere := constant(0, U64).broadcast(op.lanes))
        self._memory.note(nowhere, constant(0, U64), image.layout.size)
        self.unclamped_lod = lod = self.sampler.biased(lod)
        self.lod = self.sampler.clamped(maximum(lod, last) if "cl" in words else lod)

    def _floats(self, count: int, halves: bool = False) -> list[Value]:
        values = self._addresses.take(count, halves=halves)
        return [widen(bits, HALF) if halves else bits.view(F32) for bits in values]

    def _across_quads(self) -> list[list[Value]]:
        """Each four lanes are two rows of two."""
        corners, places = [lane & ~3 for lane in range(self._op.lanes)], self._coordinates[: self.image.axes]
        return [[x.shuffle(lane + step for lane in corners) - x.shuffle(corners) for x in places] for step in (1, 2)]

    def _lod_of(self, gradients: list[list[Value]]) -> Value:
        extents = self.image.level(constant(0, U32)).extents
        scales = [select(self.sampler.is_normalized, extent.to(F32), 1) for extent in extents]
        steps = ([part * scale for part, scale in zip(gradient, scales, strict=False)] for gradient in gradients)
        across, down = (sum((part * part for part in step), constant(0, F32)) for step in steps)
        return log2(maximum(across, down)).to(F32) / 2

    def corners(self, number: Value, share: Value, *, gathering: bool) -> Iterator[tuple[Value, Value, list[Value]]]:
        """A loop over the texels around the sample in one level: the corner, its weight, and its channels."""
        image, op, level, pairs = self.image, self._op, self.image.level(number), []
        for axis, (coordinate, extent) in enumerate(zip(self._coordinates[: image.axes], level.extents, strict=False)):
            offset = self._offsets.field(8 * axis, 6, signed=True).to(F32)
            is_linear = constant(True, BOOL) if gathering else self.sampler.is_linear(axis, self.lod)
            pairs.append(self.sampler.texels(axis, coordinate, offset, extent, is_linear))
        last_layer = level.extents[2].signed.to(F32) - 1
        layer = [limited(intrinsic("roundeven", z), 0, last_layer).to(I32) for z in self._coordinates[image.axes :]]
        for corner in loop(4 if gathering else 1 << image.axes):
            sides = [(corner.field(axis, 1) != 0, pair) for axis, pair in enumerate(pairs)]
            weight = math.prod((select(far, pair.weight, 1 - pair.weight) for far, pair in sides), start=share)
            is_wanted = op.active & ((weight != 0) | gathering)
            with when(any_lane(is_wanted)):
                position = image.position([*(select(far, pair.second, pair.first) for far, pair in sides), *layer])
                yield (
                    corner,
                    weight,
                    self._fetch(image.address(level, position), image.contains(level, position), is_wanted),
                )

    def _fetch(self, addresses: Value, is_inside: Value, is_wanted: Value) -> list[Value]:
        """The timing model sees each lane's last texel."""
        layout, lanes = self.image.layout, to_mask(is_inside & is_wanted)
        store(self._noted, noted := select(is_inside & is_wanted, addresses, load(self._noted, U64, addresses.lanes)))
        self._memory.note(noted, to_mask(noted != 0), layout.size)
        channels = layout.unpack(transfer.read(self._memory.in_global(addresses, lanes, layout.size), layout.size))
        channels = [select(is_inside, channel, self.sampler.border(n)) for n, channel in enumerate(channels)]
        if self._reference:
            return [self.sampler.compared(self._reference[0], channels[0].view(F32)).bits] * 4
        return channels


@instruction("image_sample{,_c}{,_l,_lz,_cl,_b,_b_cl}{,_o} image_sample{,_c}_d{,_cl}{,_o}{,_g16}", inexact=True)
def filter_texels(op: Op) -> None:
    sample, (total, *rows) = Sample(op), [spill(constant(0, U32).broadcast(op.lanes)) for _ in range(5)]
    levels = sample.sampler.levels(sample.lod)
    for turn in loop(2):
        number = select(turn == 0, levels.first, levels.second)
        share = select(turn == 0, 1 - levels.weight, levels.weight)
        with when(any_lane(op.active & (share != 0))):
            for _, weight, channels in sample.corners(number, share, gathering=False):
                so_far = load(total, F32, op.lanes)
                for row, channel in zip(rows, channels, strict=True):
                    store(row, sample.sampler.combined(load(row, U32, op.lanes), so_far == 0, channel, weight))
                store(total, so_far + weight)
    texel = sample.image.selected([load(row, U32, op.lanes) for row in rows])
    put_components(op, sample.image, [texel[n] for n in components(op)])


@instruction("image_gather4{,_c}{,_l,_lz,_cl,_b,_b_cl} image_gather4_{o,lz_o,c_lz_o}", inexact=True)
def gather_texels(op: Op) -> None:
    sample, row = Sample(op), 4 * op.lanes
    number, rows = (
        sample.sampler.levels(sample.lod, may_blend=False).first,
        spill(constant(0, U32).broadcast(4 * op.lanes)),
    )
    for corner, _, channels in sample.corners(number, constant(1, F32), gathering=True):
        store(rows + corner * row, sample.image.selected(channels)[components(op)[0]])
    put_components(op, sample.image, [load(rows + corner * row, U32, op.lanes) for corner in _GATHERED])


@instruction("image_get_lod", inexact=True)
def level_of_detail(op: Op) -> None:
    """The level that a sample would read, and the level of detail before any clamp."""
    sample, zero = Sample(op), constant(0, F32)
    levels = sample.sampler.levels(sample.lod)
    answer = [levels.first.to(F32) + levels.weight, sample.unclamped_lod, zero, zero]
    op.write_dwords("dst", [answer[n] for n in components(op)])
