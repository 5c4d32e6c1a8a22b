"""What is checked of an output file before the work begins."""

import os
from contextlib import suppress
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import file_destination


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse a file that cannot be written, that is one of the inputs, or that belongs to a capture."""
    from sqtt.folder import is_part_of_capture

    target = file_destination(path)
    for source in filter(None, inputs):
        for name in (source, str(source).rpartition("#")[0]):
            with suppress(OSError):
                if os.path.samestat(target.stat(), Path(name).stat()):
                    raise InputError(f"cannot write {path}: it is the input; name another file")
    if is_part_of_capture(target):
        raise InputError(f"cannot write {path}: it is part of a capture; name another file")
