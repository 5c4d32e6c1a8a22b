"""The time of a launch from a sample of its workgroups, and how far off that may be."""

import numpy as np

from emu.timing.accounting.stalls import Cause
from emu.timing.core.dispatcher import resident_groups
from emu.tools.estimate.plan import Plan, on_slice, on_whole_card
from emu.tools.estimate.problem import TOLERANCE, Problem
from emu.tools.estimate.sharing import Paces, with_shares
from emu.tools.estimate.survey import Survey
from emu.tools.estimate.trial import Mark, Outcome, Trial, in_full

_SLOWER = 1.3
_MORE = 4  # budgets, for the second attempt
# What is allowed for errors that no trial shows, as shares of the time. `benchmarks.estimates` checks them.
_OF_EXTRAPOLATION, _OF_A_SLICE, _OF_THINNING, _OF_UNEVENNESS = 0.015, 0.01, 0.02, 0.03
_OF_WAITS, _OF_WAITS_ON_A_SLICE = 0.03, 0.13  # times the share of the waiting that is for memory
_MEMORY_WAITS = (Cause.VECTOR_LOAD, Cause.VECTOR_STORE, Cause.MEMORY_BUSY, Cause.UNCOALESCED)


def from_samples(problem: Problem, found: Survey) -> Outcome:
    """The cheapest way first. While the range is too wide and the launch is affordable, a surer way follows."""
    if problem.cost(found.instructions, found.groups) <= problem.budget:
        return in_full(Trial(problem, problem.card), found.instructions)
    plan, imbalance = on_whole_card(problem, found, problem.budget), _imbalance(problem, found)
    if found.instructions > problem.affordable:
        return _with_doubts(problem, found, _from_plan(problem, found, plan or on_slice(problem, found)), imbalance)
    if imbalance < TOLERANCE / 2:
        first = plan or (on_slice(problem, found) if found.is_even else None)
        for each in filter(None, (first, on_whole_card(problem, found, _MORE * problem.budget))):
            if (outcome := _from_plan(problem, found, each)).spread <= TOLERANCE:
                return outcome
    return in_full(Trial(problem, problem.card), found.instructions)


def _from_plan(problem: Problem, found: Survey, plan: Plan) -> Outcome:
    is_slice, thinning = plan.gpu is not problem.card, plan.thinning
    dilution = thinning.period / thinning.window if thinning else 1.0
    gpu, paces = with_shares(problem, plan, found.per_group, dilution) if is_slice else (plan.gpu, Paces())
    trial = Trial(problem, gpu, plan.sample, thinning)
    end = trial.run(problem.affordable / dilution, expected=found.per_group * len(plan.sample) / dilution)
    if trial.simulation.finished:
        dilution = trial.executor.executed / end.instructions
    owed = found.per_group * plan.share
    left, (rate, *others) = owed / dilution - end.instructions, _steady_rates(trial, plan)
    cycles, *bounds = (dilution * (end.cycle + left / each) for each in (rate, rate, *others * found.is_even))
    slowdown = _slowdown(paces, rate / min(resident_groups(problem.dispatch, gpu), len(plan.sample)))
    stalls = trial.simulation.stalls()
    waits = sum(stalls.get(cause, 0) for cause in _MEMORY_WAITS) / sum(stalls.values())
    margin = found.error + abs(1 - dilution * end.cycle / cycles) * (_OF_EXTRAPOLATION + _OF_WAITS * waits)
    margin += _OF_THINNING * bool(thinning) + _OF_UNEVENNESS * (not found.is_even) * (1 + is_slice)
    margin += (_OF_A_SLICE + _OF_WAITS_ON_A_SLICE * waits) * is_slice
    low, high = min(bounds) / (1 + margin), max(bounds) * (1 + margin) * slowdown
    return Outcome(trial.simulation, cycles * slowdown, low, high, found.hits, owed, steady=owed / rate)


def _slowdown(paces: Paces, steady: float) -> float:
    """The whole card may have a limit that the shares do not cover, such as atomics that all queue for one line.

    It then begins much slower than the slice both begins and goes on.
    """
    factor = min(paces.slice, steady) / paces.whole
    return factor if factor > _SLOWER else 1.0


def _steady_rates(trial: Trial, plan: Plan) -> list[float]:
    """Instructions a cycle, after the first round and before the end: over all of that, and over each half of it.

    Each stretch is of whole rounds, if there are any.
    """
    simulation, marks, last = trial.simulation, trial.marks, trial.marks[-1]
    one_round = resident_groups(simulation.dispatch, plan.gpu)
    if simulation.finished and simulation.groups > one_round:
        last = next(mark for mark in marks if mark.groups >= max(simulation.groups - plan.ending, one_round + 1))
    rounds = max(last.groups - one_round - 1, 0) // one_round

    def back(count: int) -> Mark:
        return next(mark for mark in marks if mark.groups >= last.groups - count * one_round)

    first, middle = back(rounds), back(rounds // 2)
    if first.instructions > last.instructions * 0.75:
        first = middle = [mark for mark in marks if mark.instructions <= last.instructions / 4][-1]
    stretches = [(first, last), *[(first, middle), (middle, last)] * (first.cycle < middle.cycle < last.cycle)]
    return [(end.instructions - start.instructions) / (end.cycle - start.cycle) for start, end in stretches]


def _imbalance(problem: Problem, found: Survey) -> float:
    """By what share the busiest engine has more than the mean. Each takes its turn, however busy it is."""
    if found.is_even or len(found.numbers) < found.groups:
        return 0.0
    work = np.bincount(found.numbers % problem.card.engines, found.lengths, problem.card.engines)
    return float(work.max() / work.mean() - 1)


def _with_doubts(problem: Problem, found: Survey, outcome: Outcome, imbalance: float) -> Outcome:
    """For a launch that is too big to be timed in full."""
    outcome, doubts = outcome._replace(high=outcome.high * (1 + imbalance)), []
    if not found.is_even:
        outcome = _with_long_groups(problem, found, outcome)
    if found.may_miss_long_groups:
        doubts.append(
            f"a workgroup's length can depend on its place or its data, and only {len(found.numbers):,} of "
            f"{found.groups:,} were executed. A few long ones among the rest would put the time above the range"
        )
    if outcome.spread > TOLERANCE:
        cause = "it waits for memory that a few WGPs had to stand in for, or its rate is not steady"
        if not found.is_even:
            cause = f"its longest workgroup has {found.lengths.max() / found.per_group:.3g} times the mean work"
        doubts.append(f"the sample leaves the time uncertain by {outcome.spread:.0%}, since {cause}")
    advice = f"; a budget of {problem.cost(found.instructions, found.groups) * 1.1:,.0f} times it all"
    return outcome._replace(doubts=tuple(doubt + advice for doubt in doubts))


def _with_long_groups(problem: Problem, found: Survey, outcome: Outcome) -> Outcome:
    """A launch cannot end before a long workgroup has started and run, which at best it does as if it were alone."""
    longest = int(found.lengths.argmax())
    alone = Trial(problem, problem.card, found.numbers[longest : longest + 1]).run(problem.budget / _MORE)
    durations = found.lengths * (alone.cycle / alone.instructions)
    at_once = resident_groups(problem.dispatch, problem.card) * found.per_group
    starts = np.maximum(found.work_before() - at_once, 0) / found.instructions
    # The sample's time has its own long workgroups' tail in it, so the starts go by its steady rate.
    last_end = float(np.max(starts * min(outcome.steady, outcome.cycles) + durations))
    low = max(min(outcome.low, outcome.steady), float(durations[longest]) / (1 + _OF_EXTRAPOLATION))
    cycles = max(outcome.cycles, last_end)
    return outcome._replace(cycles=cycles, low=min(low, cycles), high=outcome.high + float(durations[longest]))
