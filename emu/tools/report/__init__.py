"""Where the cycles went."""

from dataclasses import replace

from _rdnasim.errors import InputError
from _rdnasim.files import PathLike, write_file
from emu.tools.report import text  # noqa: F401 - it tells reports how to show themselves
from emu.tools.report.account import Account
from emu.tools.report.analysis import analyse
from emu.tools.report.result import Report
from sqtt import Capture

__all__ = ["Report", "report"]


def report(
    capture: Capture | PathLike, *, html: PathLike | None = None, against: Capture | PathLike | None = None
) -> Report:
    """Analyse a capture, real or synthetic.

    `html` also writes the interactive page, on which `against`, another capture of the same code, is laid over it.
    """
    if against is not None and html is None:
        raise InputError("a second capture is shown on the HTML page, so name a file for that too (--html)")
    first, second = (each if isinstance(each, Capture | None) else Capture.open(each) for each in (capture, against))
    assert first is not None
    if second:
        first, second = told_apart((first, capture), (second, against))
    account = Account(first)
    result = analyse(account)
    if html is not None:
        from emu.tools.report.html import page

        write_file(html, page(account, result, Account(second) if second else None).encode(errors="replace"))
    return result


def told_apart(*sides: tuple[Capture, Capture | PathLike | None]) -> list[Capture]:
    """Captures of one name, as a replay has its original's, are called by the paths that they were opened from."""
    alike = len({capture.label for capture, _ in sides}) < len(sides)
    return [replace(each, name=str(given)) if alike and given is not each else each for each, given in sides]
