"""`rdnasim run`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from _rdnasim.files import destination_of, file_destination
from emu.cli._arrays import json_numbers, save_array
from emu.cli._launch import AsJson, KernelFile, LaunchFlags, with_launch_flags
from emu.cli._outputs import check_output
from emu.cli._progress import progress_bar
from emu.device.cases import Buffer, Case
from emu.tools.run import RunOptions, run_launch
from isa import InputError

if TYPE_CHECKING:
    from sqtt import Kind


@with_launch_flags
def run(
    file: KernelFile,
    flags: LaunchFlags,
    save: Annotated[list[str] | None, Option(metavar="INDEX=FILE.npy", help="Write an argument after the run.")] = None,
    show: Annotated[
        list[str] | None, Option("--print", metavar="INDEX", help="Print an argument after the run.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the synthetic capture here.")] = None,
    no_timing: Annotated[bool, Option("--no-timing", help="Results only, which is much quicker.")] = False,
    cold: Annotated[bool, Option("--cold", help="Start with empty caches.")] = False,
    simd: Annotated[str, Option(metavar="[[SA,]WGP,]SIMD", help="The SIMD to trace.")] = "0",
    exclude: Annotated[list[str] | None, Option(metavar="KIND", help="Leave a kind of token out of the trace.")] = None,
    threads: Annotated[int, Option(help="Host threads. They change no cycle or token.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Run a kernel: its results, its cycles and its trace."""
    if out and no_timing:
        raise InputError("--out writes a trace, which --no-timing leaves no way to make")
    if out:
        from sqtt.folder import check_destination

        check_destination(out)
    excluded = [_kind(name) for names in exclude or () for name in names.split(",")]
    options = RunOptions(not no_timing, out is not None, cold, _place(simd), excluded, threads)
    with flags.open(file) as case:
        saves = [_save(spec, case) for spec in save or ()]
        paths = [file_destination(path) for _, path in saves] + ([destination_of(out)] if out else [])
        for (_, path), target in zip(saves, paths, strict=False):
            check_output(path, file)
            if paths.count(target) > 1:
                raise InputError(f"cannot write {path}: it is named for two outputs")
        to_show = {index: _buffer_at(index, case, "--print") for index in show or ()}
        # With --json, standard output has no room for what the kernel prints.
        with progress_bar(case.launch.groups) as progress, redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = run_launch(case.device, case.launch, options, progress)
        shown = {index: buffer.contents(case.launch.space) for index, buffer in to_show.items()}
        arrays = [(buffer.contents(case.launch.space), path) for buffer, path in saves]
    if out and result.capture:
        result.capture.save(out)  # first, since its folder must be empty, and an array may go there too
    for array, path in arrays:
        save_array(array, path)
    if as_json:
        figures = {
            name: getattr(result, name)
            for name in ("instructions", "cycles", "milliseconds", "dispatch_milliseconds", "seconds", "inexact")
        }
        printed = {"arguments": {index: json_numbers(array) for index, array in shown.items()}} if shown else {}
        print(json.dumps({"kernel": result.kernel.name, "arch": result.kernel.target.name} | figures | printed))
        return
    print(result, *[f"{'trace':<13}{out} (synthetic)"] * bool(out), sep="\n")
    for index, array in shown.items():
        print(f"argument {index}\n{array}")


def _buffer_at(index: str, case: Case, option: str) -> Buffer:
    """`2.1` is member 1 of the struct that is argument 2."""
    path = tuple(int(part) if part.isdecimal() else -1 for part in index.split("."))
    if not 0 <= path[0] < case.argument_count:
        raise InputError(f"{option}: there is no argument {index}; there are {case.argument_count}, counted from 0")
    for buffer in case.buffers:
        if buffer.path == path:
            return buffer
    raise InputError(f"{option}: argument {index} is not a buffer")


def _save(spec: str, case: Case) -> tuple[Buffer, Path]:
    index, _, path = spec.partition("=")
    if not path:
        raise InputError(f"--save {spec}: write it as INDEX=FILE.npy")
    return _buffer_at(index, case, f"--save {spec}"), Path(path).expanduser()  # no shell does, after a =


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
