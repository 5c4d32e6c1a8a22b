"""Render passes that clear. RADV would draw, so the forwarder takes the clear out and has it done by compute.

Programs that never draw have them too: wgpu zeroes each new texture so. The layouts are those of vulkan_core.h.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from _rdnasim.errors import InputError
from emu.hosts.bridge.process import Process

ROOM_BYTES = 4096  # that the forwarder has for a rewritten structure, and for a list of clears

_CLEAR = struct.Struct("<Q16s5I4x")  # `Clear` of forwarder.c
_LOAD_OP_CLEAR, _COLOUR_ASPECT, _IMAGE_3D, _RESUMING = 1, 1, 2, 4
_DEPTH_FORMATS = range(124, 131)
_ATTACHMENT_BEGIN_INFO = 1000108003  # the sType of the views of a framebuffer that has none


class _Attachments(NamedTuple):
    """How a structure lists them, in bytes."""

    size: int  # of the structure itself
    count_at: int  # their address follows
    stride: int
    load_op_at: int


_RENDERING = _Attachments(72, 44, 72, 44)
_BY_TYPE = {38: _Attachments(64, 20, 36, 12), 1000109004: _Attachments(80, 20, 56, 28), 1000044000: _RENDERING}


class _View(NamedTuple):
    image: int
    level: int
    first_layer: int
    area: tuple[int, ...]  # all of it: x, y, width, height and layers
    keeps_format: bool


class Passes:
    """What is noted of an object is replaced when its handle is used again."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._images: dict[int, tuple[int, ...]] = {}
        self._views: dict[int, _View] = {}
        self._framebuffers: dict[int, tuple[tuple[int, ...], int]] = {}  # its views and its layers
        self._cleared: dict[int, list[int]] = {}  # which attachments of a render pass

    def create_image(self, info: int, handle: int) -> None:
        self._images[handle] = self._process.unpack("<20x4I8xI", info)

    def create_view(self, info: int, handle: int) -> None:
        image, view_format, level, first, layers = self._process.unpack("<24xQ4xI20xI4xII", info)
        type_, format_, width, height, total = self._images.get(image, (_IMAGE_3D, 0, 0, 0, 0))
        area = 0, 0, max(width >> level, 1), max(height >> level, 1), min(layers, total - first)
        self._views[handle] = _View(image, level, first, () if type_ == _IMAGE_3D else area, view_format == format_)

    def create_framebuffer(self, info: int, handle: int) -> None:
        is_imageless, count, views, layers = self._process.unpack("<16xI12xI4xQ8xI", info)
        self._framebuffers[handle] = () if is_imageless else self._process.unpack(f"<{count}Q", views), layers

    def create_pass(self, info: int, handle: int) -> None:
        self._cleared[handle] = self._attachments(info)[2]

    def without_clears(self, info: int, room: int) -> int:
        """The address of a render pass's structure, or a rendering's, in which no colour is cleared."""
        layout, attachments, cleared = self._attachments(info)
        if not cleared:
            return info
        if layout.size + len(attachments) > ROOM_BYTES:
            raise InputError("a render pass has more attachments than rdnasim clears")
        for index in cleared:
            struct.pack_into("<I", attachments, index * layout.stride + layout.load_op_at, 0)
        self._process.write(room, self._process.read(info, layout.size) + attachments)
        self._process.pack("<Q", room + layout.count_at + 4, room + layout.size)
        return room

    def begin_pass(self, info: int, room: int) -> int:
        """Lists its clears in the room, and gives their number."""
        chain, render_pass, framebuffer, *area, colours = self._process.unpack("<8x3Q4i8xQ", info)
        views, layers = self._framebuffers[framebuffer]
        while chain:
            if self._process.unpack("<I", chain) == (_ATTACHMENT_BEGIN_INFO,):
                count, address = self._process.unpack("<16xI4xQ", chain)
                views = self._process.unpack(f"<{count}Q", address)
            (chain,) = self._process.unpack("<8xQ", chain)
        clears = ((views[index], self._process.read(colours + 16 * index, 16)) for index in self._cleared[render_pass])
        return self._list(clears, (*area, layers), room)

    def begin_rendering(self, info: int, room: int) -> int:
        """Likewise."""
        flags, *area, layers, view_mask = self._process.unpack("<16xI4iII", info)
        _, attachments, cleared = self._attachments(info)
        clears = (struct.unpack_from("<16xQ28x16s", attachments, index * _RENDERING.stride) for index in cleared)
        if view_mask:
            layers = view_mask.bit_length() * (not view_mask & view_mask + 1)
        return self._list((each for each in clears if each[0] and not flags & _RESUMING), (*area, layers), room)

    def _attachments(self, info: int) -> tuple[_Attachments, bytearray, list[int]]:
        """And which of them are colours that are cleared. A description's format lies two words before its load."""
        layout = _BY_TYPE[self._process.unpack("<I", info)[0]]
        count, address = self._process.unpack("<IQ", info + layout.count_at)
        attachments = bytearray(self._process.read(address, count * layout.stride))
        rows = (
            struct.unpack_from("<I4xI", attachments, n * layout.stride + layout.load_op_at - 8) for n in range(count)
        )
        cleared = [
            index
            for index, (format_, load_op) in enumerate(rows)
            if load_op == _LOAD_OP_CLEAR and (layout is _RENDERING or format_ not in _DEPTH_FORMATS)
        ]
        return layout, attachments, cleared

    def _list(self, clears: Iterable[tuple[int, bytes]], area: tuple[int, ...], room: int) -> int:
        rows = []
        for handle, colour in clears:
            view = self._views[handle]
            if view.area != area or (any(colour) and not view.keeps_format):
                raise InputError(
                    "a render pass clears a part of an image, or in another format. "
                    "That takes a draw, and the emulated card only computes"
                )
            rows.append(_CLEAR.pack(view.image, colour, _COLOUR_ASPECT, view.level, 1, view.first_layer, area[-1]))
        if len(rows) * _CLEAR.size > ROOM_BYTES:
            raise InputError("a render pass has more attachments than rdnasim clears")
        self._process.write(room, b"".join(rows))
        return len(rows)
