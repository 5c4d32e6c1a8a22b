"""One launch in a file, with the whole memory of its device as the kernel found it.

The file is a Zstandard stream: a line of JSON, the code object, and then each allocation's bytes in the JSON's order.
"""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from operator import index
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

import isa
from _rdnasim.errors import InputError, located
from _rdnasim.files import MAX_FILE_BYTES, PathLike, write_parts
from emu.device.services import Services
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch, Triple
from emu.engine.launch import Launch
from emu.engine.memory import AddressSpace
from emu.timing.chips.gpus import GPUS, GpuSource, gpu_for
from isa.kernel import Descriptor

_FORMAT, _VERSION = "rdnasim launch", 1
_PIECE_BYTES = 1 << 20
_LONGEST_HEADER = 256 << 20
_LARGEST_MEMORY = 256 << 30  # more than any card has


class SavedLaunch(NamedTuple):
    device: DeviceState
    launch: Launch


def save_launch(path: PathLike, device: DeviceState, launch: Launch, name: str) -> None:
    dispatch, kernel, allocations = launch.dispatch, launch.dispatch.kernel, list(launch.space)
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "gpu": device.gpu.name,
        "arch": kernel.target.name,
        "name": name,
        "symbol": kernel.name,
        "file_bytes": len(kernel.file),
        "descriptor": kernel.descriptor.to_bytes().hex(),
        "code_address": dispatch.load_base + kernel.entry_address,
        **{key: getattr(dispatch, key) for key in ("grid", "block", "origin", "last_block", "user_sgprs")},
        "lds_bytes": dispatch.lds_bytes,
        "scratch_bytes": dispatch.scratch_bytes,
        "memory": [[each.address, each.size, each.name, each.data.flags.writeable] for each in allocations],
    }
    memory = (piece for each in allocations for piece in _pieces(launch.space.view(each.address, each.size)))
    packer = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()

    def packed() -> Iterator[bytes]:
        yield from map(packer.compress, chain([f"{json.dumps(header)}\n".encode(), kernel.file], map(bytes, memory)))
        yield packer.flush()

    write_parts(path, packed())


def open_launch(path: PathLike, gpu: GpuSource | None = None) -> SavedLaunch:
    """On a new device: by default the card that it was saved on."""
    with located(str(path)):
        try:
            with Path(path).open("rb") as file:
                return _read(io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file)), gpu)
        except InputError:
            raise
        except OSError as error:
            raise InputError(error.strerror) from error
        except (zstandard.ZstdError, ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise InputError("it is damaged, or not a launch that `rdnasim exec --save` wrote") from error


def _read(stream: io.BufferedIOBase, gpu: GpuSource | None) -> SavedLaunch:
    header: dict[str, Any] = json.loads(stream.readline(_LONGEST_HEADER))
    if header["format"] != _FORMAT or not 0 <= header["file_bytes"] <= MAX_FILE_BYTES:
        raise ValueError
    if header["version"] != _VERSION:
        raise InputError(f"it has format {header['version']}, and this rdnasim reads format {_VERSION}")
    if (total := sum(size for _, size, _, _ in header["memory"])) > _LARGEST_MEMORY:
        raise InputError(f"it holds {total:,} bytes of memory, and the limit is {_LARGEST_MEMORY:,}")
    code = isa.load(stream.read(header["file_bytes"]), arch=str(header["arch"]))
    kernel = code.kernel(header["symbol"] if len(code.kernel_names) > 1 else None)
    descriptor = Descriptor.from_bytes(bytes.fromhex(header["descriptor"]).ljust(Descriptor.SIZE)[: Descriptor.SIZE])
    kernel = replace(kernel, name=str(header["symbol"]), descriptor=descriptor)
    device = DeviceState(gpu_for(kernel.target, gpu or (header["gpu"] if header["gpu"] in GPUS else None)))
    for address, size, name, is_writable in header["memory"]:
        _restore(device.memory, stream, index(address), index(size), str(name), bool(is_writable))
    if stream.read(1):
        raise ValueError
    dispatch = Dispatch(
        kernel,
        _triple(header["grid"]),
        _triple(header["block"]),
        _natural(header["lds_bytes"]),
        _natural(header["code_address"] - kernel.entry_address, 64),
        user_sgprs=tuple(map(_natural, header["user_sgprs"])),
        scratch_bytes=_natural(header["scratch_bytes"]),
        origin=_triple(header["origin"]),
        last_block=_triple(header["last_block"]) if header["last_block"] else None,
    )
    return SavedLaunch(device, Launch(dispatch, device.memory, Services.found_in(dispatch, device.memory)))


def _restore(
    space: AddressSpace, stream: io.BufferedIOBase, address: int, size: int, name: str, is_writable: bool
) -> None:
    if not 0 <= size <= _LARGEST_MEMORY:
        raise ValueError
    data = space.storage.take(size)
    for piece in _pieces(data):
        read = np.frombuffer(stream.read(len(piece)), np.uint8).reshape(piece.shape)
        if read.any():  # pages of zeros then take no room
            piece[:] = read
    data.flags.writeable = is_writable
    space.map(data, name, at=address)


def _pieces(data: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def _natural(number: int, bits: int = 32) -> int:
    if not 0 <= index(number) < 1 << bits:
        raise ValueError
    return number


def _triple(numbers: list[int]) -> Triple:
    x, y, z = map(_natural, numbers)
    return x, y, z
