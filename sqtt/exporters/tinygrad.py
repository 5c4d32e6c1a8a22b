"""A profile for tinygrad's viz, written without tinygrad."""

import hashlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _rdnasim.files import write_parts
from isa.kernel import own_code
from isa.objects import elf
from isa.objects.bare import wrap_machine_code
from isa.objects.writer import FIRST_ADDRESS
from isa.options import Options
from sqtt.capture import Capture
from sqtt.code import entries_of
from sqtt.errors import warn
from sqtt.importers.tinygrad import SYNTHETIC_MARK
from sqtt.layout import Place

_DEVICE = "AMD"
_UNDECODED = ("MUBUF", "MTBUF", "MIMG", "VSAMPLE", "EXP", "LDSDIR")  # encodings that tinygrad's disassembler lacks
_PROTOCOL = 3  # the last without frames and implicit memo numbers, so that pickles can be pasted together


def profile_events(capture: Capture, tag: int = 0) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The module, class and attributes of each event that viz needs. `tag` tells the dispatches of a profile apart."""
    library, base = _library(capture)
    major, minor, stepping = capture.arch[3:-2], capture.arch[-2], capture.arch[-1]
    version = int(major) * 10000 + int(minor, 16) * 100 + int(stepping, 16)
    yield "tinygrad.device", "ProfileDeviceEvent", {"device": _DEVICE, "props": {"gfx_target_version": version}}
    program = {"name": capture.kernel_name, "lib": library, "base": base, "tag": tag}
    key = hashlib.sha256(library).digest()
    yield "tinygrad.device", "ProfileProgramEvent", {"device": _DEVICE, **program, "profile_key": key}
    traced = capture.traced_engines
    for engine, stream in capture.streams.items():
        trace = {"kern": tag, "se": engine, "blob": stream, "itrace": engine in traced, "exec_tag": tag}
        yield (
            "tinygrad.runtime.ops_amd",
            "ProfileSQTTEvent",
            {"device": _DEVICE, **trace, SYNTHETIC_MARK: capture.synthetic},
        )


def write(capture: Capture, path: Path) -> None:
    write_parts(path, _pickled(capture))
    if any(capture.traced_table[name].any() for name in Place._fields):
        warn(f"{capture.label} was traced on another SIMD than the first of WGP 0, the only one that viz follows")
    if unknown := next(
        (each for each in capture.kernel.program.instructions if each.opcode.encoding in _UNDECODED), None
    ):
        warn(f"viz will not show {capture.label}: tinygrad 0.14 cannot decode its {unknown.opcode.name}")


def _pickled(capture: Capture) -> Iterator[bytes | memoryview]:
    yield pickle.PROTO + bytes([_PROTOCOL]) + pickle.EMPTY_LIST
    for module, name, state in profile_events(capture):
        yield pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ
        yield memoryview(pickle.dumps(state, _PROTOCOL))[2:-1]
        yield pickle.BUILD + pickle.APPEND
    yield pickle.STOP


def _library(capture: Capture) -> tuple[bytes, int | None]:
    """A code object and its base. Viz links nothing and starts at the first code, so it may need the kernel alone."""
    kernel, base = capture.kernel, capture.load_base
    entries = entries_of(capture.code_object, capture.arch, capture.label)
    if min(entries, default=None) == kernel.entry_address and elf.Elf(kernel.file).type != elf.ET_REL:
        return kernel.file, base
    own = own_code(kernel)
    descriptor = kernel.descriptor
    options = Options(None, descriptor.wave_size, descriptor.wgp_mode, descriptor.lds_bytes)
    alone = wrap_machine_code(kernel.image[kernel.entry_address : own.stop], kernel.target, options)
    return alone, None if base is None else base + kernel.entry_address - FIRST_ADDRESS
