"""The bottleneck, in one sentence."""

from itertools import pairwise

from emu.timing.accounting.stalls import Cause
from emu.tools.report.result import Line, Report

_SATURATED = 0.7  # a unit's utilisation
_LOPSIDED = 0.5  # the share of time that one wave runs alone, or that waves spend at barriers
_UNEXPECTED = 1.5  # a backlog this many times a unit's utilisation means that it runs below its full rate
_SLOWED_BY = {"LDS": "LDS bank conflicts", "VMEM": "uncoalesced accesses or cache misses"}
_WASTEFUL = 2  # a unit does more than this many times the work that the bytes need
_PRESSING = 0.4  # a share of the time: a unit's utilisation or backlog, or the waves' waits for it
_WASTE = {
    "LDS": (Cause.LDS_CONFLICTS, "LDS bank conflicts", "takes {} passes over the banks", (Cause.LDS,)),
    "VMEM": (
        Cause.UNCOALESCED,
        "uncoalesced accesses",
        "touches {} cache lines",
        (Cause.VECTOR_LOAD, Cause.VECTOR_STORE),
    ),
}


def verdict(report: Report) -> tuple[str, str | None]:
    """The sentence, and the unit or cause that it blames."""
    if not report.traced_waves:
        return "The trace shows no instructions, so it cannot tell where the cycles went.", None
    if not report.units:
        return "No traced instruction is known to have run in a unit, so the trace names no bottleneck.", None
    busiest = report.units[0]
    if report.imbalance.alone >= _LOPSIDED:
        return (
            f"Bound by imbalance: for {report.imbalance.alone:.0%} of a workgroup's time, one wave works on after the "
            "rest have ended."
        ), "imbalance"
    if found := _wasteful_access(report) or _slowed_unit(report):
        return found
    if report.imbalance.barrier >= _LOPSIDED:
        return (
            f"Bound by imbalance: waves spend {report.imbalance.barrier:.0%} of their time at barriers, while others "
            "of their workgroup work or wait for memory."
        ), "imbalance"
    # Losing arbitration only says that another wave had work, so it is never the reason.
    reason = next((each for each in report.causes if each.cause != Cause.ARBITRATION.label), None)
    if busiest.utilisation >= _SATURATED or reason is None:
        opcode = next(each for each in report.mix if each.unit == busiest.unit)
        return (
            f"Bound by {busiest.unit} throughput: the unit is busy {busiest.utilisation:.0%} of the time, and its "
            f"commonest instruction is {opcode.opcode}."
        ), busiest.unit
    lines = {line.pc: line for line in report.listing}
    where = "" if reason.pc is None else f", chiefly at {_named(lines[reason.pc])}"
    before = next((line for line, after in pairwise(report.listing) if after.pc == reason.pc), None)
    if reason.cause == Cause.BARRIER.label and before and before.text == "s_barrier":  # which issues before its wait
        where = f", chiefly after {_named(before)}"
    if reason.pc is not None and (access := lines[reason.pc].waits_for) is not None:
        where += f" for {_named(lines[access])}"
    return (
        f"Bound by {reason.cause} stalls: {reason.share:.0%} of the waves' time{where}, at {report.waves_per_simd:.1f} "
        "waves per SIMD."
    ), reason.cause


def explanation(report: Report, bound: str | None) -> str:
    """Why the verdict does not blame the largest stall. Empty if it does."""
    largest = report.causes[0] if report.causes else None
    if bound is None or largest is None or largest.cause == bound:
        return ""
    stall = f"The largest stall is {largest.cause}, at {largest.share:.0%} of the waves' time"
    if bound == "imbalance":
        is_same = largest.cause == Cause.BARRIER.label
        return "" if is_same else f"{stall}. Shortening it gains only where it holds up a workgroup's slowest wave."
    if largest.cause == Cause.ARBITRATION.label:
        return f"{stall}, which only means that another wave had work."
    unit = next((unit for unit, (cause, *_) in _WASTE.items() if cause.label == bound), bound)
    busy = next(use.utilisation for use in report.units if use.unit == unit)
    if unit == bound and busy >= _SATURATED:
        return (
            f"{stall}, but other waves keep {unit} busy meanwhile: with no stall at all, the same {unit} work would "
            f"still take {busy:.0%} of the time."
        )
    return f"{stall}. The accesses hold up all of {unit}, so their cost shows in other waits too."


def _wasteful_access(report: Report) -> tuple[str, str] | None:
    """Where the accesses are known: the instruction that wastes most of a memory unit which holds the kernel up."""
    shares, candidates = {each.cause: each.share for each in report.causes}, []
    for use in report.units:
        accesses = [(line, line.access) for line in report.listing if line.access and line.access.unit == use.unit]
        work, fewest = (sum(line.hits * getattr(each, name) for line, each in accesses) for name in ("work", "fewest"))
        if work > _WASTEFUL * fewest:
            cause, fault, verb, waits = _WASTE[use.unit]
            pressure = max(
                use.utilisation, use.backlog or 0, sum(shares.get(each.label, 0) for each in (cause, *waits))
            )
            line, access = max(accesses, key=lambda pair: pair[0].hits * (pair[1].work - pair[1].fewest))
            others = sum(bool(other.hits) and each.work > _WASTEFUL * each.fewest for other, each in accesses) - 1
            amount = verb.format(f"{access.work:.3g}")
            more = f", and {others:,} more {'is' if others == 1 else 'are'} wasteful too" if others > 0 else ""
            sentence = f"Bound by {fault}: {_named(line)} {amount} where {access.fewest:.3g} would do{more}."
            candidates.append((pressure, sentence, cause.label))
    pressure, sentence, bound = max(candidates, default=(0, "", ""))
    return (sentence, bound) if pressure >= _PRESSING else None


def _slowed_unit(report: Report) -> tuple[str, str] | None:
    """Where they are not, a long queue for a unit with little to do is all the evidence that there is."""
    if any(line.access for line in report.listing):
        return None
    for use in report.units:
        if use.backlog and use.backlog >= max(_SATURATED, _UNEXPECTED * use.utilisation):
            return (
                f"Bound by {_SLOWED_BY[use.unit]}: instructions queue for {use.unit} {use.backlog:.0%} of the time, "
                f"though at full rate they would keep it busy for only {use.utilisation:.0%}."
            ), use.unit
    return None


def _named(line: Line) -> str:
    return f"{line.text.split()[0]} ({', '.join(filter(None, (hex(line.pc), line.place)))})"
