"""The metadata note: HSA's list of kernels and arguments, or PAL's list of shader stages."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgpack

from _rdnasim.errors import InputError
from isa.kernel import Argument
from isa.objects.elf import Elf

MAX_KERNARG_BYTES = 1 << 20

_T = TypeVar("_T")
_Map = dict[Any, Any]


@dataclass(frozen=True, slots=True)
class Signature:
    arguments: tuple[Argument, ...] | None = None
    required_block: tuple[int, int, int] | None = None
    max_block_threads: int | None = None


@dataclass(frozen=True, slots=True)
class Shader:
    """A stage of a PAL pipeline, which has no descriptor."""

    symbol: str
    wave_size: int
    wgp_mode: bool
    vgprs: int
    lds_bytes: int
    scratch_bytes: int


class Metadata:
    def __init__(self, file: Elf) -> None:
        self._documents = list(map(_document, file.metadata_notes()))  # one for each file that was linked
        kernels = (kernel for document in self._documents for kernel in _maps(document, "amdhsa.kernels"))
        self._kernels = {
            _get(kernel, ".symbol", str) or f"{_get(kernel, '.name', str)}.kd": kernel for kernel in kernels
        }

    @property
    def processor(self) -> str | None:
        names = (_get(document, "amdhsa.target", str) for document in self._documents)
        return next((name.partition("--")[2].partition(":")[0] for name in names if name), None)

    @property
    def printf_formats(self) -> tuple[str, ...]:
        return tuple(
            str(entry) for document in self._documents for entry in _get(document, "amdhsa.printf", list) or ()
        )

    def signature(self, descriptor_symbol: str) -> Signature:
        if descriptor_symbol not in self._kernels:
            return Signature()
        kernel = self._kernels[descriptor_symbol]
        block = _get(kernel, ".reqd_workgroup_size", list)
        if block is not None and (len(block) != 3 or not all(isinstance(n, int) and n >= 0 for n in block)):
            raise InputError("the metadata is damaged: .reqd_workgroup_size is not three sizes")
        size = _get(kernel, ".kernarg_segment_size", int)
        unlisted = size and ".args" not in kernel  # as people write it by hand
        arguments = None if unlisted else tuple(map(_argument, _maps(kernel, ".args")))
        required = (block[0], block[1], block[2]) if block and all(block) else None
        return Signature(arguments, required, _get(kernel, ".max_flat_workgroup_size", int))

    def shaders(self) -> Iterator[Shader]:
        for pipeline in (pipeline for document in self._documents for pipeline in _maps(document, "amdpal.pipelines")):
            stages = _get(pipeline, ".hardware_stages", dict) or {}
            for name in stages:
                stage = _get(stages, name, dict) or {}
                yield Shader(
                    _get(stage, ".entry_point_symbol", str) or f"_amdgpu_{str(name).lstrip('.')}_main",
                    32 if _get(stage, ".wavefront_size", int) == 32 else 64,
                    bool(stage.get(".wgp_mode")),
                    *(_get(stage, key, int) or 0 for key in (".vgpr_count", ".lds_size", ".scratch_memory_size")),
                )


def _document(content: bytes) -> _Map:
    try:
        document = msgpack.unpackb(content, strict_map_key=False, unicode_errors="replace")
    except msgpack.ExtraData as padded:  # PAL counts the note's padding
        document = padded.unpacked
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise InputError("the metadata is damaged: it is not MessagePack") from error
    if not isinstance(document, dict):
        raise InputError("the metadata is damaged: it is not a map")
    return document


def _argument(entry: _Map) -> Argument:
    offset, size, kind = _get(entry, ".offset", int), _get(entry, ".size", int), _get(entry, ".value_kind", str)
    if offset is None or size is None or kind is None:
        raise InputError("the metadata is damaged: an argument lacks its .offset, .size or .value_kind")
    if offset + size > MAX_KERNARG_BYTES:
        raise InputError(f"an argument ends at byte {offset + size:,}; the limit is {MAX_KERNARG_BYTES:,}")
    name, type_name = _get(entry, ".name", str), _get(entry, ".type_name", str)
    return Argument(offset, size, kind, name, _get(entry, ".pointee_align", int), type_name)


def _get(entry: _Map, key: Any, type_: type[_T]) -> _T | None:
    value = entry.get(key)
    if value is not None and (not isinstance(value, type_) or (isinstance(value, int) and value < 0)):
        raise InputError(f"the metadata is damaged: {key} cannot be {value!r:.40}")
    return value


def _maps(entry: _Map, key: str) -> list[_Map]:
    items = _get(entry, key, list) or []
    if not all(isinstance(item, dict) for item in items):
        raise InputError(f"the metadata is damaged: {key} is not a list of maps")
    return items
