"""The `rdnasim` command. Command `x` is the function `x` in the module `emu.cli.x`."""

import io
import os
import sys
from collections.abc import Sequence

from emu.cli._statuses import EXIT_INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    # Nothing here uses BLAS, whose buffers for each core would take more than a cap on memory allows.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _prepare_streams()
    try:
        from emu.cli._application import execute  # here, so that Ctrl-C during the imports is caught too

        return execute(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return EXIT_INTERRUPTED


def _prepare_streams() -> None:
    """A stream may be closed, or have an encoding that cannot hold the name of a file."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
            stream.reconfigure(errors="backslashreplace")
