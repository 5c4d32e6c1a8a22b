"""Having RADV compile a shader and set its dispatch up."""

import importlib.util
import os
import pickle
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from _rdnasim.errors import InputError, located, some_of
from _rdnasim.temporary import scratch_folder
from emu.device.arguments import Value
from emu.device.cases import Buffer, Case, argument_name
from emu.device.options import LaunchOptions, triple
from emu.device.saved import open_launch
from emu.device.state import DeviceState
from emu.engine.launch import Launch
from emu.hosts.amdgpu.route import served_by
from emu.hosts.spirv.arguments import Arguments, Content
from emu.hosts.spirv.interface import Constant, Interface, read_interface
from emu.hosts.spirv.request import FOLDER_VARIABLE, LAUNCH, PLACES, PROBLEMS, REQUEST, Block, Place, Request, Resource
from emu.hosts.spirv.sources import ShaderOptions, run_tool, spirv_of
from emu.semantics.image_layout import texel_numbers
from emu.timing.chips.gpus import gpu_for, gpu_named
from isa.targets import DEFAULT_TARGET, MAX_BLOCK_THREADS, target_named

_FILTERS, _ADDRESS_MODES = ("nearest", "linear"), ("repeat", "mirror", "clamp", "border")  # in Vulkan's order
_MAX_GRID = (1 << 32) - 1, 65535, 65535
_NO_DEVICE = "RADV cannot make a device and these resources; it may be missing, or older than the card"
_NOT_COMPILED = (
    "RADV cannot compile it. A workgroup has 1 to 1,024 threads and at most 64 KiB of shared memory; "
    "if this one is within those limits, try spirv-val on the module"
)


def shader_case(file: Path, values: Sequence[Value] | None, options: LaunchOptions, shader: ShaderOptions) -> Case:
    """With None for the values, the case is good for its kernel alone."""
    if shader.subgroup_size not in (None, 32, 64):
        raise InputError(f"a subgroup has 32 or 64 lanes, not {shader.subgroup_size}")
    grid, block = triple("grid", options.grid), None if options.block is None else triple("block", options.block)
    if any(side > limit for side, limit in zip(grid, _MAX_GRID, strict=True)):
        raise InputError(f"a Vulkan grid has at most {_MAX_GRID} workgroups, and this has {grid}")
    if block and np.prod(block, dtype=float) > MAX_BLOCK_THREADS:
        raise InputError(f"a block has at most {MAX_BLOCK_THREADS:,} threads, and {block} has more")
    code, gpu, sampler = spirv_of(file, shader.flags), _card(shader), _sampler(shader.sampler)
    with located(str(file)):
        interface = read_interface(code, shader.entry)
        arguments, constants = Arguments(interface, values), _constants(interface, shader.constants, block)
        name = (
            re.sub(r"\W", "_", file.name.split(".")[0], flags=re.ASCII)
            if interface.entry == "main"
            else interface.entry
        )
        bound = arguments.resources, arguments.slots, arguments.push
        request = Request(code, interface.entry, name, gpu, *bound, constants, sampler, shader.subgroup_size, grid)
        device, launch, places = _record(request)
        if block not in (None, launch.dispatch.block):
            raise InputError(f"its workgroup is {launch.dispatch.block}, which --block {block} cannot change")
    parts = zip(arguments.resources, arguments.contents, places, strict=True)
    buffers = [_fill(device, resource, content, place, places) for resource, content, place in parts]
    kernel = replace(launch.dispatch.kernel, required_block=launch.dispatch.block)
    dispatch = replace(launch.dispatch, kernel=kernel, buffer_bytes=sum(place.size for place in places))
    launch = replace(launch, dispatch=dispatch, max_instructions=options.max_instructions)
    return Case(device, launch, buffers, len(values or ()))


def _card(shader: ShaderOptions) -> str:
    if shader.gpu and not shader.arch:
        gpu_named(shader.gpu)
        return shader.gpu
    card = gpu_for(target_named(shader.arch) if shader.arch else DEFAULT_TARGET, shader.gpu)
    return shader.gpu or card.name


def _sampler(text: str | None) -> tuple[int, int]:
    words = text.split(",") if text else []
    filters, modes = ([names.index(word) for word in words if word in names] for names in (_FILTERS, _ADDRESS_MODES))
    if len(filters) > 1 or len(modes) > 1 or len(filters + modes) < len(words):
        raise InputError(
            f"--sampler {text}: give a filter ({some_of(_FILTERS)}), a mode ({some_of(_ADDRESS_MODES)}) or both"
        )
    return (*filters, _FILTERS.index("nearest"))[0], (*modes, _ADDRESS_MODES.index("clamp"))[0]


def _constants(interface: Interface, specs: Sequence[str], block: Sequence[int] | None) -> dict[int, bytes]:
    """A block sets the constants that the shader takes its workgroup's sides from."""
    sides = zip(interface.block_constants, block or (), strict=False)
    values = {number: side.to_bytes(4, "little") for number, side in sides if number is not None}
    for spec in specs:
        key, _, text = spec.partition("=")
        constant = next((each for each in interface.constants if key and key in (each.name, str(each.number))), None)
        if constant is None:
            known = some_of(sorted({f"{each.number} {each.name}".strip() for each in interface.constants}))
            raise InputError(f"--constant {spec}: write it as ID=VALUE or NAME=VALUE; the shader has {known or 'none'}")
        try:
            values[constant.number] = _constant(constant, text)
        except (ValueError, OverflowError, KeyError):
            raise InputError(f"--constant {spec}: {text!r} is not a {constant.dtype}") from None
    return values


def _constant(constant: Constant, text: str) -> bytes:
    if constant.dtype.kind == "b":
        return {"true": 1, "1": 1, "false": 0, "0": 0}[text.lower()].to_bytes(4, "little")
    return np.array(float(text) if constant.dtype.kind == "f" else int(text, 0), constant.dtype).tobytes()


def _record(request: Request) -> tuple[DeviceState, Launch, list[Place]]:
    """RADV runs in a process of its own, since it may crash on a module that is not valid."""
    if sys.platform != "linux" or not importlib.util.find_spec("vulkan"):
        raise InputError('a shader needs Linux, Mesa\'s RADV, and the extra that `pip install ".[vulkan]"` installs')
    with scratch_folder() as folder:
        (folder / REQUEST).write_bytes(pickle.dumps(request))
        with served_by("emu.hosts.spirv.recorder:serve", {FOLDER_VARIABLE: str(folder)}) as variables:
            if not variables:
                raise InputError("RADV cannot be given a card to compile it for")
            variables["PYTHONPATH"] = os.pathsep.join(sys.path)
            command = ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable]
            status, output = run_tool([*command, "-P", "-m", "emu.hosts.spirv.program", str(folder)], "RADV")
        if (folder / PROBLEMS).exists():
            output += (folder / PROBLEMS).read_text("utf-8")
        if status or not (folder / LAUNCH).exists():
            problem = _NOT_COMPILED if (folder / PLACES).exists() else _NO_DEVICE
            raise InputError("\n".join([problem, *filter(None, output.splitlines()[-8:])]))
        device, launch = open_launch(folder / LAUNCH, request.gpu)
        device.caches = None  # as for any launch that stands alone
        return device, launch, pickle.loads((folder / PLACES).read_bytes())


def _fill(device: DeviceState, resource: Resource, content: Content, place: Place, places: list[Place]) -> Buffer:
    name, value = argument_name(content.path), content.value
    array = np.frombuffer(value.filled(places), np.uint8) if isinstance(value, Block) else value
    memory = device.memory.allocate(place.size, name, at=place.address).data
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if resource.view_type is None:
        memory[: len(data)] = data
        return Buffer(name, content.path, place.address, array.dtype, array.shape)
    width, height, depth = (*resource.extent, 1, 1)[:3]
    shape = depth * resource.layers, height, width
    size = len(data) // int(np.prod(shape))
    texels = texel_numbers(shape, size, is_linear=place.is_linear, is_rdna4=device.gpu.target.generation == 12)
    memory.view(f"V{size}")[texels] = data.view(f"V{size}")
    return Buffer(name, content.path, place.address, array.dtype, array.shape, texels)
