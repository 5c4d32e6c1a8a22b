"""`rdnasim run`"""

import json
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import emu
from _rdnasim.files import destination_of, file_destination
from emu.cli._arguments import buffer_at, json_numbers, parse_save, save_array
from emu.cli._launch import AsJson, KernelFile, LaunchOptions, with_launch_options
from emu.cli._outputs import check_output
from emu.cli._progress import progress_bar
from isa import InputError

if TYPE_CHECKING:
    from sqtt import Kind


@with_launch_options
def run(
    file: KernelFile,
    launch: LaunchOptions,
    save: Annotated[list[str] | None, Option(metavar="INDEX=FILE.npy", help="Write an argument after the run.")] = None,
    show: Annotated[
        list[int] | None, Option("--print", metavar="INDEX", help="Print an argument after the run.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the synthetic capture here.")] = None,
    no_timing: Annotated[bool, Option("--no-timing", help="Results only, which is much quicker.")] = False,
    cold: Annotated[bool, Option("--cold", help="Start with empty caches.")] = False,
    simd: Annotated[str, Option(metavar="[[SA,]WGP,]SIMD", help="The SIMD to trace.")] = "0",
    exclude: Annotated[list[str] | None, Option(metavar="KIND", help="Leave a kind of token out of the trace.")] = None,
    threads: Annotated[int, Option(help="Host threads, with --no-timing.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Run a kernel: its results, its cycles and its trace."""
    if out and no_timing:
        raise InputError("--out writes a trace, which --no-timing leaves no way to make")
    if out:
        from sqtt.folder import check_destination

        check_destination(out)
    kernel, values, shapes = launch.kernel(file), launch.values(), launch.shapes()
    saves = [parse_save(spec, values) for spec in save or ()]
    paths = [file_destination(path) for _, path in saves] + ([destination_of(out)] if out else [])
    for (_, path), target in zip(saves, paths, strict=False):
        check_output(path, file)
        if paths.count(target) > 1:
            raise InputError(f"cannot write {path}: it is named for two outputs")
    shown = {index: buffer_at(index, values, "--print") for index in show or ()}
    with progress_bar(prod(shapes["grid"])) as progress:
        result = emu.run(
            kernel,
            *values,
            **shapes,
            gpu=launch.gpu,
            timing=not no_timing,
            trace=out is not None,
            cold=cold,
            traced_simd=_place(simd),
            exclude=[_kind(name) for names in exclude or () for name in names.split(",")],
            threads=threads,
            max_instructions=launch.max_instructions,
            progress=progress,
        )
    if out and result.capture:
        result.capture.save(out)  # first, since its folder must be empty, and an array may go there too
    for array, path in saves:
        save_array(array, path)
    if as_json:
        figures = {
            name: getattr(result, name)
            for name in ("instructions", "cycles", "milliseconds", "dispatch_milliseconds", "seconds", "inexact")
        }
        printed = {"arguments": {index: json_numbers(array) for index, array in shown.items()}} if shown else {}
        print(json.dumps({"kernel": kernel.name, "arch": kernel.target.name} | figures | printed))
        return
    print(result, *[f"{'trace':<13}{out} (synthetic)"] * bool(out), sep="\n")
    for index, array in shown.items():
        print(f"argument {index}\n{array}")


def _place(text: str) -> tuple[int, int, int]:
    numbers = text.split(",")
    if len(numbers) > 3 or not all(number.isdecimal() for number in numbers):
        raise InputError(f"--simd {text}: write it as SIMD, WGP,SIMD or SA,WGP,SIMD")
    array, wgp, simd = (0, 0, *map(int, numbers))[-3:]
    return array, wgp, simd


def _kind(name: str) -> "Kind":
    from sqtt import Kind

    if name.upper() not in Kind.__members__:
        raise InputError(f"--exclude {name}: the kinds of token are {', '.join(Kind.__members__)}")
    return Kind[name.upper()]
