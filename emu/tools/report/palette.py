"""The page's colours, for a light theme and a dark one."""

import colorsys
from typing import Any

from emu.timing.accounting.stalls import Cause
from emu.tools.report.account import CAUSE_DESCRIPTIONS, CAUSE_LABELS
from emu.tools.report.timeline import FIRST_CAUSE_PAINT
from emu.tools.report.units import UNIT_LABELS
from isa.classes import Unit

# Issues are strong colours. A stall is a pale one, of the hue of the unit that it waits for.
_UNIT_COLOURS = {
    Unit.VALU: "#1a8f4c",
    Unit.TRANSCENDENTAL: "#6f8f00",
    Unit.F64: "#0b6b5c",
    Unit.WMMA: "#0793a6",
    Unit.SALU: "#2563d9",
    Unit.SMEM: "#7444d4",
    Unit.LDS: "#b88400",
    Unit.VMEM: "#d9452b",
    Unit.EXPORT: "#8a5a36",
    Unit.BRANCH: "#36409a",
    Unit.MESSAGE: "#c22f8b",
    Unit.SEQUENCER: "#68727f",
}
_CAUSE_COLOURS = {
    Cause.FETCH: "#a9b1dc",
    Cause.BRANCH: "#c3c9ee",
    Cause.SEQUENCER: "#b9c1cb",
    Cause.ARBITRATION: "#d0d6dd",
    Cause.DELAY: "#a5dcb5",
    Cause.VALU_RESULT: "#86cba6",
    Cause.SALU_RESULT: "#9dc0f7",
    Cause.MEMORY_SOURCES: "#e0b99a",
    Cause.VALU_DEPENDENCY: "#c0e6b4",
    Cause.VGPR_BANKS: "#97cf7f",
    Cause.VALU_BUSY: "#7cc4b0",
    Cause.TRANSCENDENTAL_BUSY: "#cddd8a",
    Cause.WMMA_BUSY: "#93dbe5",
    Cause.SALU_BUSY: "#bcd8fa",
    Cause.MEMORY_BUSY: "#f3b477",
    Cause.MESSAGE_BUSY: "#dba3c6",
    Cause.SCALAR_MEMORY: "#cbb7f3",
    Cause.VECTOR_LOAD: "#f5a99b",
    Cause.UNCOALESCED: "#e8806f",
    Cause.VECTOR_STORE: "#facdc4",
    Cause.LDS: "#f3dc8e",
    Cause.LDS_CONFLICTS: "#e9c24a",
    Cause.BARRIER: "#f5b8de",
    Cause.SLEEP: "#c9c2b4",
}
_GREY = "#9aa1aa"  # for what is unknown or unexplained
# Greys have no hue to tell them apart once they are darkened, so theirs are chosen one by one.
_DARK_GREYS = {
    _UNIT_COLOURS[Unit.SEQUENCER]: "#e4e8ee",
    _CAUSE_COLOURS[Cause.FETCH]: "#2f3c8c",
    _CAUSE_COLOURS[Cause.BRANCH]: "#565c96",
    _CAUSE_COLOURS[Cause.SEQUENCER]: "#343f4c",
    _CAUSE_COLOURS[Cause.ARBITRATION]: "#6e747b",
    _CAUSE_COLOURS[Cause.SLEEP]: "#4a3d28",
    _GREY: "#aca69c",
}


def palette(used: set[int]) -> list[dict[str, Any]]:
    """In the order of the paints of `emu.tools.report.timeline`."""
    units = [(UNIT_LABELS[unit], _UNIT_COLOURS[unit], "") for unit in Unit]
    causes = zip(
        CAUSE_LABELS, [*(_CAUSE_COLOURS.get(cause, _GREY) for cause in Cause), _GREY], CAUSE_DESCRIPTIONS, strict=True
    )
    return [
        {
            "label": label,
            "light": colour,
            "dark": _DARK_GREYS.get(colour) or _on_dark(colour, stall=paint >= FIRST_CAUSE_PAINT),
            "description": about,
            "stall": paint >= FIRST_CAUSE_PAINT,
            "used": paint in used,
        }
        for paint, (label, colour, about) in enumerate([("", _GREY, ""), *units, ("unknown", _GREY, ""), *causes])
    ]


def _on_dark(colour: str, *, stall: bool) -> str:
    """The same hue. On a dark page too, stalls must recede and issues stand out."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in bytes.fromhex(colour[1:])))
    lightness, saturation = (1.1 - lightness, 0.55 * saturation) if stall else (0.6 * lightness + 0.35, saturation)
    return "#" + bytes(round(255 * each) for each in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()
