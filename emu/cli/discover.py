"""`rdnasim discover`"""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sqtt
from _rdnasim.tables import text_table
from emu.card.discovery import Sighting, from_captures, from_card
from emu.card.supported import require_supported_tinygrad
from emu.cli._launch import AsJson
from emu.cli._statuses import EXIT_FAULT


def discover(
    captures: Annotated[
        list[Path] | None,
        Argument(metavar="[CAPTURE]...", help="Captures, or folders of them. Without any, opcodes run on the card."),
    ] = None,
    opcode: Annotated[str, Option(metavar="PATTERN", help="Only the opcodes that match, as in 'v_wmma_*'.")] = "*",
    simd: Annotated[int, Option(help="The SIMD to trace on the card.")] = 0,
    as_json: AsJson = False,
) -> None:
    """List each opcode's token and INST op beside the table's. Exit 1 if any differs."""
    if captures:
        found = [capture for path in captures for capture in sqtt.find_captures(path)]
        source, sightings = " and ".join(sorted({capture.origin for capture in found})), from_captures(found, opcode)
    else:
        source, sightings = _on_card(simd, opcode)
    verdicts = Counter(sighting.verdict for sighting in sightings)
    if as_json:
        print(json.dumps({"source": source, "verdicts": verdicts, "opcodes": [asdict(each) for each in sightings]}))
    else:
        rows = [(each.arch, each.opcode, each.table, ", ".join(each.seen) or None, each.verdict) for each in sightings]
        print(text_table(("target", "opcode", "table", "seen", ""), rows, "<<<<<"))
        print(f"\nsource: {source};", ", ".join(f"{verdict}: {count:,}" for verdict, count in verdicts.most_common()))
    if verdicts["differs"]:
        raise Exit(EXIT_FAULT)


def _on_card(simd: int, pattern: str) -> tuple[str, list[Sighting]]:
    from rich.console import Console
    from rich.progress import Progress

    require_supported_tinygrad()
    from emu.card.live import Card

    card = Card(simd)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("opcodes")
        sightings = from_card(card, pattern, lambda done, total: bar.update(task, completed=done, total=total))
    return "tinygrad's mock, not a card" if card.is_mock else "hardware", sightings
