"""Textures, surfaces and their arrays. The handle of an image or a sampler is the address of its descriptor."""

import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from emu.engine.memory import Allocation
from emu.hosts.bridge.process import Process
from emu.hosts.hsa.api import PAGE, U32, Handles, HsaError, Status, u32, u64
from emu.hosts.hsa.arena import Arena
from emu.semantics.image_addressing import FIELDS
from emu.semantics.image_layout import slice_of
from isa.syntax.names import BUFFER_FORMATS


class _Geometry(IntEnum):
    LINE, PLANE, VOLUME, LINES, PLANES, BUFFER = range(6)


MAX_SIDE, MAX_SLICES = 16384, 8192

_ALIGNMENT = 256  # of an image's address, and of a linear one's rows
_FORMATS = {name.removeprefix("BUF_FMT_"): number for number, name in BUFFER_FORMATS.items()}
# By the numbers of hsa_ext_image.h. HIP makes no others.
_CHANNEL_TYPES = {0: "8_SNORM", 1: "16_SNORM", 2: "8_UNORM", 3: "16_UNORM", 14: "16_FLOAT", 15: "32_FLOAT"} | dict(
    enumerate(("8_SINT", "16_SINT", "32_SINT", "8_UINT", "16_UINT", "32_UINT"), 8)
)
_CHANNELS = {1: 1, 3: 2, 8: 4, 14: 4}  # by their order: R, RG, RGBA and sRGBA
_SRGBA, _SRGBA_TYPE, _SRGBA_FORMAT = 14, 2, 66
_SELECTS = {1: 0o1004, 2: 0o1054, 4: 0o7654}  # a missing colour reads as 0, and a missing alpha as 1
_ADDRESS_MODES = 0, 2, 6, 0, 1  # the card's, for undefined, clamp to the edge, to the border, repeat and mirror
_FIRST_TYPE = 8
_UNNORMALIZED, _BILINEAR = 1 << 15, 0b0101 << 20  # in a sampler's first and third words


class _Image(NamedTuple):
    """hsa_ext_image_descriptor_t"""

    geometry: int
    width: int
    height: int
    slices: int  # or layers
    channel_type: int
    channel_order: int

    @property
    def channels(self) -> int:
        return _CHANNELS[self.channel_order]

    @property
    def texel_bytes(self) -> int:
        return self.channels * int(_CHANNEL_TYPES[self.channel_type].partition("_")[0]) // 8

    @property
    def format(self) -> int:
        if self.channel_order == _SRGBA:
            return _SRGBA_FORMAT
        bits, _, kind = _CHANNEL_TYPES[self.channel_type].partition("_")
        return _FORMATS["_".join([*[bits] * self.channels, kind])]


class Images:
    def __init__(self, process: Process, arena: Arena, *, is_rdna4: bool) -> None:
        self._process, self._arena, self._is_rdna4 = process, arena, is_rdna4
        self._descriptors = Handles[Allocation](Status.INVALID_ARGUMENT)

    def hsa_ext_image_data_get_info(self, agent: int, description: int, permission: U32, out: int) -> None:
        image = self._read(description)
        room = slice_of(image.height, image.width, image.texel_bytes, is_linear=False, is_rdna4=self._is_rdna4).texels
        self._process.write(out, u64(room * image.slices * image.texel_bytes, _ALIGNMENT))

    def hsa_ext_image_create(self, agent: int, description: int, address: int, permission: U32, out: int) -> None:
        self._create(self._read(description), address, None, out)

    def hsa_ext_image_create_with_layout(
        self,
        agent: int,
        description: int,
        address: int,
        permission: U32,
        layout: U32,
        row_bytes: int,
        slice_bytes: int,
        out: int,
    ) -> None:
        image = self._read(description)
        if image.geometry not in (_Geometry.LINE, _Geometry.PLANE, _Geometry.BUFFER):
            raise HsaError(Status.INVALID_ARGUMENT, "a linear image of several slices is not supported")
        pitch = row_bytes // image.texel_bytes if image.geometry == _Geometry.PLANE else image.width
        if image.geometry == _Geometry.PLANE and (row_bytes % _ALIGNMENT or not image.width <= pitch <= MAX_SIDE):
            raise HsaError(Status.IMAGE_PITCH_UNSUPPORTED, f"an image cannot have rows of {row_bytes:,} bytes")
        self._create(image, address, pitch, out)

    def hsa_ext_image_destroy(self, agent: int, handle: int) -> None:
        self._arena.free(self._descriptors.take(handle))

    hsa_ext_sampler_destroy = hsa_ext_image_destroy

    def hsa_ext_sampler_create(self, agent: int, description: int, out: int) -> None:
        is_normalized, is_linear, mode = self._process.unpack("<3I", description)
        self._publish(_sampler(is_normalized, is_linear, mode, mode, mode), out)

    def hsa_ext_sampler_create_v2(self, agent: int, description: int, out: int) -> None:
        self._publish(_sampler(*self._process.unpack("<5I", description)), out)

    def _read(self, description: int) -> _Image:
        geometry, width, height, depth, layers, *texel = self._process.unpack("<I4x4Q2I", description)
        slices = {_Geometry.VOLUME: depth, _Geometry.LINES: layers, _Geometry.PLANES: layers}.get(geometry, 1)
        image = _Image(geometry, width, max(height, 1), max(slices, 1), *texel)
        types = (_SRGBA_TYPE,) if image.channel_order == _SRGBA else _CHANNEL_TYPES
        if geometry > max(_Geometry) or image.channel_type not in types or image.channel_order not in _CHANNELS:
            kind = f"geometry {geometry}, channel type {image.channel_type} and order {image.channel_order}"
            raise HsaError(Status.IMAGE_FORMAT_UNSUPPORTED, f"an image of {kind} is not supported")
        widest = 0xFFFFFFFF if geometry == _Geometry.BUFFER else MAX_SIDE
        if not 0 < width <= widest or height > MAX_SIDE or slices > MAX_SLICES:
            raise HsaError(Status.IMAGE_SIZE_UNSUPPORTED)
        return image

    def _create(self, image: _Image, address: int, pitch: int | None, out: int) -> None:
        """Only a linear image has a `pitch`. ROCm's device library reads three more words after the card's eight."""
        if image.geometry == _Geometry.BUFFER:
            last = _SELECTS[image.channels] | image.format << 12
            words = struct.pack("<QII16x", address | image.texel_bytes << 48, image.width, last)
        elif address % _ALIGNMENT:
            raise HsaError(Status.INVALID_ARGUMENT, f"an image must start at a multiple of {_ALIGNMENT} bytes")
        else:
            fields = {
                "format": image.format,
                "width": image.width - 1,
                "height": image.height - 1,
                "channel_selects": _SELECTS[image.channels],
                "swizzle_mode": 0 if pitch else 1 if self._is_rdna4 else 2,  # linear, or blocks of 256 bytes
                "type": _FIRST_TYPE + image.geometry + (image.geometry > _Geometry.VOLUME),  # cubes come in between
                "pitch" if pitch else "depth": (pitch or image.slices) - 1,
            }
            bits = sum(value << FIELDS[name][self._is_rdna4][0] for name, value in fields.items())
            words = (bits | address >> 8).to_bytes(32, "little")
        self._publish(words + u32(image.channel_type, image.channel_order, image.width), out)

    def _publish(self, descriptor: bytes, out: int) -> None:
        page = self._arena.allocate(PAGE, "the descriptor")
        page.data[: len(descriptor)] = np.frombuffer(descriptor, np.uint8)
        self._descriptors[page.address] = page
        self._process.write(out, u64(page.address))


def _sampler(is_normalized: int, is_linear: int, *modes: int) -> bytes:
    """An image has one level, so the limits of the level of detail are left at 0."""
    if max(modes) >= len(_ADDRESS_MODES):
        raise HsaError(Status.INVALID_ARGUMENT)
    options = sum(_ADDRESS_MODES[mode] << 3 * axis for axis, mode in enumerate(modes))
    return u32(options | _UNNORMALIZED * (not is_normalized), 0, _BILINEAR * bool(is_linear), 0)
