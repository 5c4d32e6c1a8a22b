"""Finding the command, and turning whatever stops it into one message and an exit status."""

import logging
import os
import pkgutil
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from _rdnasim.errors import InputError
from emu.cli._interrupts import insistent_interrupts
from emu.cli._statuses import EXIT_BAD_INPUT, EXIT_BROKEN_PIPE, EXIT_DEFECT, EXIT_FAULT
from emu.errors import GuestFault


def execute(arguments: Sequence[str]) -> int:
    log, notices = logging.getLogger("rdnasim"), logging.StreamHandler(sys.stderr)  # of what is being compiled
    log.setLevel(logging.INFO)
    log.addHandler(notices)
    try:
        with insistent_interrupts(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            try:
                _application(arguments)(arguments, prog_name="rdnasim")
            finally:
                sys.stdout.flush()
    except SystemExit as stop:
        # Typer answers a broken pipe with status 1, which here means a finding.
        return EXIT_BROKEN_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        _drop_output()
        return EXIT_BROKEN_PIPE
    except Exception as error:
        message, status = _explained(error)
        if status == EXIT_DEFECT and sys.flags.dev_mode:
            raise
        print(message, file=sys.stderr)
        return status
    finally:
        log.removeHandler(notices)
    return 0


def _application(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_rdnasim)
    commands = [
        module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if not module.name.startswith("_")
    ]
    # Import only the command that runs: the others' dependencies would double the start-up time.
    for name in [name for name in arguments[:1] if name in commands] or commands:
        app.command(name)(getattr(import_module(f"emu.cli.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("rdnasim", version("rdnasim"))
        raise typer.Exit


def _rdnasim(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Run, time and trace AMD RDNA3 and RDNA4 kernels without a GPU."""


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, GuestFault):
        return f"fault: {error}", EXIT_FAULT
    if isinstance(error, InputError):
        return f"error: {error}", EXIT_BAD_INPUT
    if isinstance(error, OSError) and error.strerror:
        if error.filename is None:
            _drop_output()
        return f"error: {error.filename or 'cannot write the output'}: {error.strerror}", EXIT_BAD_INPUT
    capped = f" under the cap of {cap >> 20:,} MiB (ulimit -v)" if (cap := _memory_cap()) else ""
    if isinstance(error, MemoryError):
        return f"error: there is not enough memory for this input{capped}", EXIT_BAD_INPUT
    cause = f"{type(error).__name__}: {str(error).strip().rpartition(os.linesep)[2]}"
    # These are how a library, a thread and the compiler's process fail to start without memory.
    if capped and isinstance(error, ImportError | OSError | RuntimeError | SystemError):
        return f"error: there is probably not enough memory{capped}: {cause}", EXIT_BAD_INPUT
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"error: a defect in rdnasim, at {place}: {cause}; PYTHONDEVMODE=1 shows the calls", EXIT_DEFECT


def _memory_cap() -> int | None:
    try:
        import resource
    except ImportError:  # Windows
        return None
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if cap == resource.RLIM_INFINITY else cap


def _drop_output() -> None:
    """If standard output cannot be flushed now, it would fail again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
