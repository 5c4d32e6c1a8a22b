"""What a check finds, and how findings of one cause become one."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from isa import InputError, Instruction, Kernel

FindingKind = Literal[
    "missing-wait",
    "lds-race",
    "global-race",
    "stale-read",
    "uninitialized",
    "out-of-bounds",
    "hazard",
    "deadlock",
    "fault",
]
HintKind = Literal["strict-wait", "bank-conflict", "possible-hazard", "possible-race", "padding"]
Hazard = Literal[
    "VALUTransUseHazard",
    "VALUPartialForwardingHazard",
    "VALUMaskWriteHazard",
    "VALUReadSGPRHazard",
    "VcmpxPermlaneHazard",
    "WMMA dependency",
    "WMMA halves",
    "expert mode",
    "long clause",
    "deallocation",
    "MAD overlap",
    "scalar offset",
]

_OF_PROGRAMS = ("missing-barrier",)  # which `exec` finds between launches
_MUTABLE = (*get_args(FindingKind), *_OF_PROGRAMS, *get_args(HintKind), *get_args(Hazard))
_PLACES_SHOWN = 8


class Witness(NamedTuple):
    """The wave in which something was first seen."""

    workgroup: tuple[int, int, int]
    wave: int
    executed: int  # the instructions that it had run before


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault or a hint. Addresses are those of the code object, as `rdnasim disasm` shows them."""

    kind: FindingKind | HintKind
    pc: int
    instruction: str
    message: str
    fix: str
    other_pc: int | None = None  # the second instruction concerned
    other_instruction: str | None = None
    line: str | None = None  # FILE:LINE of `pc`, where the code has debug information
    hazard: Hazard | None = None
    also: tuple[int, ...] = ()  # the other places at which the same cause shows
    witness: Witness | None = None  # unless every wave that takes this path is one
    label: str | None = None  # the nearest before `pc`, as in "loop+0x8"
    other_line: str | None = None

    def _places(self) -> list[str]:
        """In the order in which they ran."""
        elsewhere = f"  ({self.other_line})" * (self.other_line not in (None, self.line))
        places = [(self.other_pc, f"{self.other_instruction}{elsewhere}"), (self.pc, self.instruction)]
        if self.kind == "uninitialized":
            places.reverse()
        lines = list(dict.fromkeys(f"{pc:#x}  {text}" for pc, text in places if pc is not None))
        if self.also:
            more = f" and {len(self.also) - _PLACES_SHOWN} more" * (len(self.also) > _PLACES_SHOWN)
            lines.append(f"also at {', '.join(map(hex, self.also[:_PLACES_SHOWN]))}{more}")
        return lines

    def _heading(self) -> str:
        words = ", ".join(filter(None, (self.line, self.label)))
        return f"{self.kind} at {self.pc:#x}" + f" ({words})" * bool(words)

    def __str__(self) -> str:
        return "\n    ".join([f"{self._heading()}: {self.message}", *self._places(), f"fix: {self.fix}"])


def validate_mute(mute: Collection[str]) -> frozenset[str]:
    names = frozenset([mute] if isinstance(mute, str) else mute)
    if unknown := sorted(names.difference(_MUTABLE)):
        raise InputError(f"there is no kind or hazard {unknown[0]!r} to mute; there are: {', '.join(_MUTABLE)}")
    return names


class Findings:
    """Findings and hints as they turn up. It keeps the first of each kind for each pair of places."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._found: dict[Hashable, tuple[Finding, tuple[Hashable, ...]]] = {}

    def add(
        self,
        kind: FindingKind | HintKind,
        at: Instruction,
        other: Instruction | None,
        message: str,
        fix: str,
        *,
        causes: Iterable[Hashable] = (),
        hazard: Hazard | None = None,
        witness: Witness | None = None,
    ) -> None:
        """Those of one kind that share one of their `causes` are reported together."""
        key = kind, hazard, frozenset({at.address, (other or at).address})
        if key not in self._found:
            other_pc, other_text = (other.address, str(other)) if other else (None, None)
            finding = Finding(
                kind, at.address, str(at), message, fix, other_pc, other_text, hazard=hazard, witness=witness
            )
            self._found[key] = finding, tuple(causes)

    def add_hazard(
        self, name: Hazard, at: Instruction, other: Instruction | None, message: str, fix: str, is_certain: bool = True
    ) -> None:
        kind: FindingKind | HintKind = "hazard" if is_certain else "possible-hazard"
        self.add(kind, at, other, f"{message} ({name})", fix, causes=[name], hazard=name)

    @property
    def has_faults(self) -> bool:
        return any(_is_fault(finding) for finding, _ in self._found.values())

    def report(self, mute: Collection[str] = ()) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
        """The findings by address, and the hints in the order in which they were added."""
        kept = [each for each in self._found.values() if each[0].kind not in mute and each[0].hazard not in mute]
        grouped = _grouped(self._with_lines(kept)) if kept else []
        faults = sorted(filter(_is_fault, grouped), key=lambda finding: finding.pc)
        return tuple(faults), tuple(finding for finding in grouped if not _is_fault(finding))

    def _with_lines(self, found: list[tuple[Finding, tuple[Hashable, ...]]]) -> list[tuple[Finding, set[Hashable]]]:
        """The copies that unrolling and inlining make of a pair of lines have one cause."""
        from isa.analysis.places import place_of

        def line_at(pc: int | None) -> str | None:
            source = None if pc is None else place_of(self._kernel, pc).source
            return f"{source.file}:{source.line}" if source else None

        placed: list[tuple[Finding, set[Hashable]]] = []
        for finding, causes in found:
            line, other_line = line_at(finding.pc), line_at(finding.other_pc)
            label = replace(place_of(self._kernel, finding.pc), source=None).words or None
            copies = [(finding.hazard, line, other_line)] if line else []
            own: set[Hashable] = {(finding.kind, cause) for cause in (*causes, *copies)}
            placed.append((replace(finding, line=line, label=label, other_line=other_line), own))
        return placed


def _is_fault(finding: Finding) -> bool:
    return finding.kind in get_args(FindingKind)


def _grouped(found: list[tuple[Finding, set[Hashable]]]) -> list[Finding]:
    """Each joins the earliest with which it shares a cause."""
    leaders: dict[Hashable, int] = {}
    places: dict[int, set[int]] = {}
    for number, (finding, causes) in enumerate(found):
        leader = min((leaders[cause] for cause in causes if cause in leaders), default=number)
        places.setdefault(leader, set()).add(finding.pc)
        leaders |= {cause: leader for cause in causes if cause not in leaders}
    return [replace(found[n][0], also=tuple(sorted(pcs - {found[n][0].pc}))) for n, pcs in places.items()]
