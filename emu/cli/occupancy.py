"""`rdnasim occupancy`"""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from emu.cli._launch import AsJson, Constants, LaunchFlags, parse_sizes
from emu.device.kernels import is_saved_launch
from emu.hosts.spirv.sources import is_shader
from emu.timing.chips.residency import WAVE_SLOTS, Occupancy
from emu.tools.occupancy import occupancy as occupancy_of
from isa import InputError, Kernel
from isa.kernel import own_code


def occupancy(
    file: Annotated[Path | None, Argument(metavar="[KERNEL]", help="Anything that `run` takes.")] = None,
    kernel: Annotated[str | None, Option(help="Which kernel, if the file has several.")] = None,
    arch: Annotated[str | None, Option(help="The target. [default: the kernel's, or gfx1100]")] = None,
    vgprs: Annotated[int | None, Option(help="VGPRs per wave, in place of the kernel's.")] = None,
    lds: Annotated[int | None, Option(help="Bytes of LDS per workgroup, in place of the kernel's.")] = None,
    block: Annotated[str | None, Option(help="Threads per workgroup, X[,Y,Z]. [default: the kernel's, or 256]")] = None,
    wave_size: Annotated[int | None, Option(help="32 or 64. [default: the kernel's, or 32]")] = None,
    wgp_mode: Annotated[
        bool | None, Option("--wgp-mode/--cu-mode", "--wgp/--cu", help="The mode. [default: the kernel's, or WGP]")
    ] = None,
    flags: Annotated[list[str] | None, Option(metavar="TEXT", help="More options for clang or glslang.")] = None,
    constants: Constants = None,
    live: Annotated[bool, Option("--live", help="List the live VGPRs at each instruction.")] = False,
    as_json: AsJson = False,
) -> None:
    """Waves per SIMD, what limits them, and how far the next step is."""
    if file is None and (live or (vgprs is None and lds is None and block is None)):
        raise InputError("--live needs a kernel" if live else "give a kernel, or some of --vgprs, --lds and --block")
    shape = None if block is None else parse_sizes("--block", block)
    build = LaunchFlags(kernel, arch, wave_size=wave_size, flags=flags, constants=constants)
    if file and is_saved_launch(file):
        build = LaunchFlags()
    elif file and not is_shader(file):
        build = replace(build, wgp_mode=wgp_mode)
    loaded = build.kernel(file) if file else None
    found = occupancy_of(
        loaded, arch=arch, vgprs=vgprs, lds_bytes=lds, block=shape, wave_size=wave_size, wgp_mode=wgp_mode
    )
    rows = _live_rows(loaded) if loaded else []
    print(json.dumps(_record(found, rows)) if as_json else "\n".join(_lines(found, rows, live)))


def _live_rows(kernel: Kernel) -> list[dict[str, Any]]:
    from isa.analysis.liveness import live_vgprs  # networkx is slow to import

    pairs = zip(kernel.program.instructions, live_vgprs(kernel.program), strict=True)
    own = own_code(kernel)
    return [{"pc": each.address, "live": len(live), "text": str(each)} for each, live in pairs if each.address in own]


def _record(found: Occupancy, rows: list[dict[str, Any]]) -> dict[str, Any]:
    step = found.next_step
    names = """waves_per_simd limiter advice limits workgroups resident_waves_per_simd vgprs lds_bytes block_threads
        wave_size wgp_mode"""
    return {
        **{name: getattr(found, name) for name in names.split()},
        "arch": found.target.name,
        "next_step": step and {"waves_per_simd": step.waves_per_simd, "vgprs": step.vgprs, "lds_bytes": step.lds_bytes},
        "live_vgprs": rows,
    }


def _lines(found: Occupancy, rows: list[dict[str, Any]], live: bool) -> Iterator[str]:
    unit, limits = "WGP" if found.wgp_mode else "CU", found.limits
    yield f"{found.waves_per_simd} of {WAVE_SLOTS} waves per SIMD: {found.advice}"
    yield f"  target      {found.target.name}, wave{found.wave_size}, {unit} mode"
    yield f"  VGPRs       {found.vgprs:<14} allow {limits['vgprs']}"
    yield f"  LDS         {f'{found.lds_bytes:,} bytes':<14} allow {limits['lds']}"
    yield f"  workgroup   {f'{found.block_threads} threads':<14} allow {limits['workgroup size']}"
    if found.workgroups:
        yield f"  resident    {found.workgroups} per {unit}, which is {found.resident_waves_per_simd:g} waves per SIMD"
    else:
        yield f"  resident    none: the VGPRs of one workgroup do not fit a {unit}, so it cannot be launched"
    if rows:
        peak = max(rows, key=lambda row: row["live"])
        yield f"  live VGPRs  at most {peak['live']}, first at {peak['pc']:#06x}: {peak['text']}"
    if live:
        yield "\n      pc  live"
        yield from (f"{row['pc']:#8x}  {row['live']:4}  {row['text']}" for row in rows)
