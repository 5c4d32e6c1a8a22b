"""`rdnasim debug`"""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from typer import Exit, Option

from emu.cli._launch import KernelFile, LaunchFlags, with_launch_flags
from emu.cli._statuses import EXIT_BAD_INPUT, EXIT_FAULT
from emu.tools.debug.commands import LONGEST_LINE, Interpreter
from emu.tools.debug.session import Session
from isa import InputError


@with_launch_flags
def debug(
    file: KernelFile,
    flags: LaunchFlags,
    first: Annotated[
        list[str] | None, Option("--ex", metavar="COMMAND", help="Give this command first. Repeatable.")
    ] = None,
    finding: Annotated[int | None, Option(metavar="N", help="Start at the Nth finding of `check`.")] = None,
) -> None:
    """Step through a launch with gdb's commands, forwards and backwards."""
    with flags.open(file) as case:
        session = Session(case)
    interpreter, is_terminal, status = Interpreter(session), bool(sys.stdin and sys.stdin.isatty()), 0
    if finding is not None:
        print(interpreter.run(f"finding {finding}"))
    elif is_terminal:
        print(f"{session.pause}\nhelp lists the commands.")
    if is_terminal:
        from emu.cli._prompt import typed_lines
    for line in chain(first or (), typed_lines(interpreter) if is_terminal else _piped_lines()):
        try:
            if answer := str(interpreter.run(line)):
                print(answer, flush=True)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            status = status if is_terminal else EXIT_BAD_INPUT
        except KeyboardInterrupt:
            print("Interrupted.")
            if not is_terminal:
                raise
        if session.pause.reason == "interrupt" and not is_terminal:
            raise KeyboardInterrupt
        if session.pause.reason == "fault":
            status = status or EXIT_FAULT
        if interpreter.has_quit:
            break
    raise Exit(status)


def _piped_lines() -> Iterator[str]:
    """As they come, so that a program can hold a dialogue."""
    if sys.stdin is None:
        return
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stream:
        while line := stream.readline(LONGEST_LINE + 2):
            if len(line.rstrip("\n")) > LONGEST_LINE:
                raise InputError(f"a command has at most {LONGEST_LINE:,} characters")
            yield line.rstrip("\n")
