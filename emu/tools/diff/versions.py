"""What a run or a capture says of one version."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from emu.engine.dispatch import Dispatch
from emu.tools.diff.result import Version
from emu.tools.occupancy import occupancy
from emu.tools.report import report
from emu.tools.report.units import UNIT_LABELS
from emu.tools.run import Run
from isa import Kernel
from isa.classes import class_of
from isa.instruction import VCC_LO, VGPR0
from isa.kernel import own_code
from isa.targets import LDS_GRANULE

if TYPE_CHECKING:
    from sqtt import Capture


def version_of_run(run: Run, dispatch: Dispatch) -> Version:
    kernel = run.kernel
    executed = [(each, hits) for each, hits in zip(kernel.program.instructions, run.hits.tolist(), strict=True) if hits]
    version = Version(
        kernel=kernel.name,
        arch=kernel.target.name,
        source="run",
        grid=dispatch.grid,
        block=dispatch.block,
        wave_size=kernel.descriptor.wave_size,
        cycles=run.cycles,
        instructions=run.instructions,
        stalls=run.stalls or {},
        units=_totals((UNIT_LABELS[class_of(each).unit], hits) for each, hits in executed),
        mix=_totals((each.opcode.name, hits) for each, hits in executed),
    )
    return _with_needs(version, kernel, dispatch.lds_bytes, {each.address for each, _ in executed})


def version_of_capture(capture: "Capture") -> Version:
    found = report(capture)
    version = Version(
        kernel=found.kernel,
        arch=found.arch,
        source=found.source,
        grid=found.grid,
        block=found.block,
        wave_size=found.wave_size,
        cycles=found.cycles,
        instructions=found.instructions,
        stalls={share.cause: share.cycles for share in found.causes},
        units=_totals((each.unit, each.count) for each in found.mix),
        mix=_totals((each.opcode, each.count) for each in found.mix),
    )
    if capture.program is None:
        return version
    static, launched = capture.kernel.descriptor.lds_bytes, capture.launch.lds_bytes if capture.launch else 0
    lds_bytes = launched if launched >= static + LDS_GRANULE else static  # a trace has it rounded up
    return _with_needs(version, capture.kernel, lds_bytes, {line.pc for line in found.listing if line.hits})


def _totals(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals = Counter[str]()
    for name, count in counts:
        totals[name] += count
    return dict(totals.most_common())


def _with_needs(version: Version, kernel: Kernel, lds_bytes: int, executed: set[int]) -> Version:
    """Of the code object's functions, only what was executed counts."""
    own = own_code(kernel)
    counted = (each for each in kernel.program.instructions if each.address in own or each.address in executed)
    named = set[int]().union(*(each.reads | each.writes for each in counted))
    residency = occupancy(kernel, lds_bytes=lds_bytes, block=version.block)
    return replace(
        version,
        vgprs=min(max(named | {VGPR0}) - VGPR0 + 1, kernel.descriptor.vgprs),
        sgprs=max((register for register in named if register < VCC_LO), default=-1) + 1,
        lds_bytes=lds_bytes,
        scratch_bytes=kernel.descriptor.scratch_bytes,
        waves_per_simd=residency.waves_per_simd,
        limiter=residency.limiter,
    )
