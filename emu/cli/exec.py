"""`rdnasim exec`"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from _rdnasim.errors import InputError
from _rdnasim.files import file_destination, write_file
from emu.cli._statuses import EXIT_FAULT
from emu.device.kernels import is_saved_launch
from emu.hosts.program.journal import Entry, Work, new_journal, read_journal
from emu.hosts.program.settings import DEFAULT_BUDGET, Settings, default_gpu
from emu.hosts.program.summary import Summary
from emu.timing.chips.gpus import gpu_named
from emu.tools.check.findings import validate_mute

TIMELINE = "timeline.json"


def exec(
    command: Annotated[list[str], Argument(metavar="-- PROGRAM [ARGUMENT]...", show_default=False)],
    gpu: Annotated[str | None, Option(help="The card: NAME, NAME@MHZ or FILE.toml.  [default: 7900xtx]")] = None,
    time: Annotated[bool, Option("--time", help="Model each launch's time, for events and the table.")] = False,
    check: Annotated[bool, Option("--check", help="Check each kernel, and fail on a finding.")] = False,
    mute: Annotated[
        list[str] | None, Option(metavar="KIND", help="Leave out a kind of finding, or a hazard. Repeatable.")
    ] = None,
    trace: Annotated[str | None, Option(metavar="PATTERN", help="Write captures of the kernels that match.")] = None,
    save: Annotated[
        str | None, Option(metavar="PATTERN", help="Save the launches that match, with their memory.")
    ] = None,
    calls: Annotated[
        str | None, Option(metavar="N[-M]", help="Trace or save only these calls of each kernel, counted from 1.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="For captures, saved launches and the timeline.")] = None,
    summary: Annotated[Path | None, Option(metavar="FILE.json", help="Write the table as JSON too.")] = None,
    budget: Annotated[
        int, Option(min=10_000, help="A launch of more wave-instructions is timed by estimate.")
    ] = DEFAULT_BUDGET,
    threads: Annotated[int | None, Option(min=1, help="Host threads for a kernel.  [default: all cores]")] = None,
    max_instructions: Annotated[
        int | None, Option(min=1, max=(1 << 62) - 1, help="Stop a runaway kernel here.  [default: as for run]")
    ] = None,
) -> None:
    """Run a HIP, Triton, tinygrad or Vulkan program on an emulated card."""
    if sys.platform != "linux":
        raise InputError("exec needs Linux, as ROCm, Triton and RADV do")
    from emu.hosts.program.routes import environment_with_card
    from emu.hosts.program.supervisor import adopting_orphans, run_program

    gpu = gpu or default_gpu()
    card = gpu_named(gpu)
    _check_options(trace, save, out)
    for path in filter(None, (summary, out and out / TIMELINE)):
        file_destination(path)
    settings = Settings(
        gpu=str(Path(gpu).absolute()) if ".toml" in gpu.lower() else gpu,
        time=time,
        check=check,
        mute=tuple(validate_mute(mute or ())),
        trace=trace,
        save=save,
        calls=_calls(calls) if calls else None,
        out=str(out.absolute()) if out else None,
        budget=budget,
        threads=threads,
        max_instructions=max_instructions,
    )
    with new_journal(settings) as settings:
        with adopting_orphans(), environment_with_card(settings) as environment:
            status = run_program(command, environment)
        result = Summary(read_journal(settings), card.name, is_timed=time)
        print(result, file=sys.stderr)
        if summary:
            write_file(summary, json.dumps(result.to_dict() | {"status": status}, indent=2).encode(), b"\n")
        if out:
            _finish_outputs(result, settings, out)
    raise Exit(EXIT_FAULT if result.troubles else status)


def _check_options(trace: str | None, save: str | None, out: Path | None) -> None:
    for option, pattern in (("--trace", trace), ("--save", save)):
        if pattern is not None and out is None:
            raise InputError(f"{option} writes files, so name a folder for them with --out")
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise InputError(f"{option} {pattern}: that is no regular expression: {error}") from None


def _calls(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", text)
    if not numbers or not 0 < int(numbers[1]) <= int(numbers[2] or numbers[1]):
        raise InputError(f"--calls {text}: write it as N or N-M, counted from 1")
    return int(numbers[1]), int(numbers[2] or numbers[1])


def _finish_outputs(result: Summary, settings: Settings, out: Path) -> None:
    from sqtt.exporters.perfetto import write_timeline

    write_timeline(out / TIMELINE, _spans(read_journal(settings)))
    for problem in (each.problem for each in result.outputs if each.problem):
        raise InputError(problem)
    saved = sum(is_saved_launch(each.path) for each in result.outputs)
    counts = {
        "synthetic captures": (settings.trace, len(result.outputs) - saved),
        "saved launches": (settings.save, saved),
    }
    parts = [
        f"{what}: {count or 'no kernel matches'}" for what, (pattern, count) in counts.items() if pattern is not None
    ]
    print("; ".join([f"rdnasim: wrote {out / TIMELINE}", *parts]), file=sys.stderr)


def _spans(entries: Iterable[Entry]) -> Iterator[tuple[str, str, float, float, dict[str, Any]]]:
    """Each process has a card and a clock of its own. What was not modelled is drawn as an instant."""
    numbers: dict[int, int] = {}
    for work in (entry for entry in entries if isinstance(entry, Work)):
        number = numbers.setdefault(work.process, len(numbers) + 1)
        track = work.track if number == 1 else f"{work.track} of process {number}"
        details = work.details if work.duration_ns is not None else work.details | {"time": "not modelled"}
        yield track, work.name, work.start_ns, work.duration_ns or 0, details
