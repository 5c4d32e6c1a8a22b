"""Tables of the waves, the breakpoints, memory and the code."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.device.cases import Buffer
from emu.tools.debug.breakpoints import Breakpoint
from emu.tools.debug.code import Code
from emu.tools.debug.display import Display, Table
from emu.tools.debug.numbers import number_text, type_of
from emu.tools.debug.waves import Wave

_WAVES_SHOWN = 256
_HERE = "=>"


def waves_table(waves: Sequence[Wave], chosen: Wave) -> Display:
    rows = [
        (
            "*" * (each.name == chosen.name),
            str(each.workgroup),
            str(each.number),
            each.state,
            f"{each.exec:#x}",
            str(each.site),
        )
        for each in waves[:_WAVES_SHOWN]
    ]
    table = Table(("", "workgroup", "wave", "state", "exec", "at"), rows, "<<><><")
    more = f"and {len(waves) - _WAVES_SHOWN:,} more" * (len(waves) > _WAVES_SHOWN)
    return Display(table, more) if rows else Display("No wave is running.")


def breakpoints_table(points: Iterable[Breakpoint]) -> Display:
    rows = [
        (str(each.number), "yes" if each.is_enabled else "no", str(each.hits), each.what, each.condition or "")
        for each in points
    ]
    return Display(Table(("number", "enabled", "hits", "what", "if"), rows, "><><<") if rows else "No breakpoints.")


def buffers_table(buffers: Mapping[str, Buffer]) -> Display:
    names: dict[Buffer, list[str]] = {}
    for name, buffer in buffers.items():
        names.setdefault(buffer, []).append(name)
    rows = [(", ".join(own), type_of(each.dtype), str(each.shape), f"{each.address:#x}") for each, own in names.items()]
    return Display(Table(("name", "type", "shape", "address"), rows, "<<<>") if rows else "No argument is a buffer.")


def lanes_table(columns: Mapping[str, NDArray[Any]], active: NDArray[np.bool_], base: str) -> Display:
    rows = [
        (str(lane), "on" if is_on else "off", *(number_text(each[lane, ...], base) for each in columns.values()))
        for lane, is_on in enumerate(active)
    ]
    return Display(Table(("lane", "exec", *columns), rows, "><" + ">" * len(columns)))


def memory_table(address: int, numbers: NDArray[Any], size: int, base: str) -> Display:
    width = 4 if size >= 4 else 8
    texts = [number_text(np.asarray(each), base) for each in numbers] + [""] * (-len(numbers) % width)
    rows = [(f"{address + at * size:#x}:", *texts[at : at + width]) for at in range(0, len(texts), width)]
    return Display(Table((), rows, ">" * (width + 1)))


def matrix_table(matrix: NDArray[Any]) -> Display:
    rows = [(str(number), *(number_text(np.asarray(each)) for each in row)) for number, row in enumerate(matrix)]
    return Display(Table(("", *map(str, range(matrix.shape[1]))), rows, ">" * (matrix.shape[1] + 1)))


def source_table(lines: Mapping[int, str], here: int | None) -> Display:
    return Display(Table((), [(_HERE * (n == here), str(n), text.expandtabs()) for n, text in lines.items()], "<><"))


def code_table(code: Code, indices: Iterable[int], here: int) -> Display:
    sites = {index: code.site(index) for index in indices}
    rows = [
        (_HERE * (index == here), f"{site.instruction.address:#x}", str(site.instruction), site.place.words)
        for index, site in sites.items()
    ]
    return Display(Table((), rows, "<><<"))
