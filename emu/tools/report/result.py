"""The numbers of a report. Counts and cycles cover the traced waves; a `pc` is an address in the code object."""

from dataclasses import asdict, dataclass
from typing import Any

from _rdnasim.display import as_html, as_text


@dataclass(frozen=True)
class Access:
    """What a memory instruction touches, on average. Only a run of the kernel knows this, not a capture from a card."""

    unit: str  # "LDS", where it counts passes over the banks, or "VMEM", where it counts cache lines
    work: float
    fewest: float  # that its bytes need

    def __str__(self) -> str:
        one, many = ("pass", "passes") if self.unit == "LDS" else ("line", "lines")
        work, fewest = (f"{round(count, 1):g}" for count in (self.work, self.fewest))
        return f"{work} {one if work == '1' else many}" + (f" for {fewest}" if work != fewest else "")


@dataclass(frozen=True)
class Line:
    """One instruction. Its `cycles` are those of its issues and of the `stall` before each."""

    pc: int
    text: str
    unit: str
    hits: int
    cycles: int
    stall: int
    cause: str | None  # the largest of `causes`
    causes: dict[str, int]  # largest first
    waits_for: int | None  # the pc of the access that a wait is mostly held up by
    access: Access | None
    loop_depth: int
    source: str | None  # file:line
    label: str | None = None  # the nearest before it, as in `loop+0x8`
    live_vgprs: int = 0

    @property
    def place(self) -> str:
        """`gemm.s:120, loop+0x8`, or as much of that as is known."""
        return ", ".join(filter(None, (self.source and self.source.rpartition("/")[2], self.label)))


@dataclass(frozen=True)
class SourceLine:
    source: str  # file:line
    text: str | None  # if the code object embeds its source
    pc: int  # of its costliest instruction
    hits: int  # of all its instructions
    cycles: int
    stall: int
    cause: str | None


@dataclass(frozen=True)
class CauseShare:
    cause: str
    cycles: int
    share: float  # of the waves' time
    pc: int | None  # where it costs most
    description: str


@dataclass(frozen=True)
class UnitUse:
    unit: str
    instructions: int
    busy: int  # cycles
    utilisation: float  # of the time in which the traced SIMD held a wave
    backlog: float | None  # LDS and VMEM: the share of that time in which an instruction queued for it, if known


@dataclass(frozen=True)
class OpcodeCount:
    opcode: str
    unit: str
    count: int


@dataclass(frozen=True)
class Loop:
    """Totals include inner loops."""

    pc: int  # of its header
    last_pc: int
    depth: int  # 1 for an outermost loop
    entries: int
    trips: int
    instructions: int
    cycles: int
    share: float  # of the waves' time


@dataclass(frozen=True)
class Link:
    pc: int
    latency: int


@dataclass(frozen=True)
class Chain:
    """The longest chain of register dependencies in one stretch of one wave."""

    scope: str  # which stretch
    cycles: int  # the sum of the links' latencies
    span: int  # the cycles that the stretch took
    links: list[Link]


@dataclass(frozen=True)
class Imbalance:
    findings: list[str]
    alone: float  # the share of workgroups' time in which all their waves but one have ended
    barrier: float  # the share of waves' time spent at barriers: of all waves if the model notes it, else the traced
    tail: float  # the share of the dispatch after which it never again holds half its peak of waves
    wave_issues: tuple[int, int, int]  # fewest, median and most, over the traced waves
    workgroup_cycles: tuple[int, int, int]  # likewise, over all workgroups


@dataclass(frozen=True, repr=False)
class Report:
    """Where a dispatch's cycles went."""

    kernel: str
    arch: str
    source: str  # "hardware", "synthetic" or "unknown origin"
    grid: tuple[int, int, int] | None
    block: tuple[int, int, int]
    wave_size: int
    cycles: int  # of the dispatch
    waves: int
    traced_waves: int
    waves_per_simd: float  # on average, while the traced SIMD held any
    wave_cycles: int  # the sum of the traced waves' lifetimes
    instructions: int  # those without a token too
    bottleneck: str  # a sentence
    bound: str | None  # the unit or the cause that it names, or "imbalance"
    hottest_pc: int | None
    inferred: bool  # the causes come from a replay of the capture
    causes: list[CauseShare]  # largest first, as are `units`, `mix` and `source_lines`
    units: list[UnitUse]
    mix: list[OpcodeCount]
    listing: list[Line]  # without the functions that no traced wave entered
    source_lines: list[SourceLine]
    loops: list[Loop]
    chain: Chain | None
    imbalance: Imbalance
    warnings: list[str]
    explanation: str = ""  # why the bottleneck is not the largest of `causes`, if it is not
    occupancy: str = ""  # how many waves a SIMD can hold, and what limits that, if the code is known

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return f"<report on {self.kernel}: {self.bottleneck}>"

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
