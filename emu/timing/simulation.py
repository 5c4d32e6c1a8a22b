"""Sets the model up for a dispatch, and serves its requests for paths and for room in its buffers."""

import time
from collections.abc import Callable
from functools import partial

from _rdnasim.errors import InputError
from emu.engine.dispatch import Dispatch
from emu.paths import PathSource
from emu.timing.accounting.ledger import add_sums
from emu.timing.accounting.stalls import Cause
from emu.timing.building import Setup, for_helper, new_model, simd_index
from emu.timing.chips.gpus import Gpu
from emu.timing.constants import NEVER, SIMDS_PER_WGP
from emu.timing.core.dispatcher import NO_SCRIPT, new_dispatcher, require_room, resident_groups
from emu.timing.core.pools import pools_of, wgps_reached
from emu.timing.loop import Clock, advance
from emu.timing.model import Model, Request, needs_flush
from emu.timing.threads import run_together, workers_for
from emu.timing.tracing import Tracer
from isa.classes import Unit
from sqtt.capture import Capture
from sqtt.layout import Place

__all__ = ["Setup", "Simulation"]

_SPARE_SLOTS = 256  # so that the source starts workgroups in batches
_FEW_WAVES = 64  # a short kernel with so few is timed sooner than the loop is compiled


class Simulation:
    def __init__(self, dispatch: Dispatch, source: PathSource, setup: Setup) -> None:
        self.dispatch, self.setup, self._source = dispatch, setup, source
        gpu, resident = setup.gpu, resident_groups(dispatch, setup.gpu)
        for place in (setup.first_place, *setup.traced.values()):
            _check_place(gpu, place)
        if setup.script is NO_SCRIPT:
            require_room(dispatch, gpu)
        self.groups = dispatch.groups if setup.groups is None else setup.groups
        slots = min(self.groups, resident + min(resident // 4, _SPARE_SLOTS) + gpu.engines)
        first_simd = simd_index(gpu, 0, *setup.first_place)
        pools = pools_of(gpu, first_simd, dispatch.kernel.descriptor.wgp_mode, setup.cu_mask)
        traced = [simd_index(gpu, engine, *place) // SIMDS_PER_WGP + 1 for engine, place in setup.traced.items()]
        wgps = max([wgps_reached(pools, self.groups), *traced]) if setup.script is NO_SCRIPT else gpu.wgps
        workers = workers_for(setup.threads, self.groups * dispatch.waves_per_group, wgps)
        self.model = new_model(dispatch, source, setup, slots, wgps, workers)
        call = self.model.paths.call[0]
        call.first_cycle, call.clock_mhz = setup.first_cycle, gpu.clock_mhz
        self._dispatcher = new_dispatcher(dispatch, gpu, self.groups, slots, pools, setup.script)
        clocks = Clock.of(wanted_workers=workers)
        self.progress, self._clock = self.model.progress[0], clocks[0]
        bind = advance.bind_lazily if self.groups * dispatch.waves_per_group <= _FEW_WAVES else advance.bind
        models = [self.model, *(for_helper(self.model, number) for number in range(1, workers))]
        self._workers = [(model, bind(model, self._dispatcher, clocks)) for model in models]
        self._tracer = Tracer(dispatch, setup, self.model) if setup.traced else None

    @property
    def finished(self) -> bool:
        return bool(self.progress.groups_ended == self.groups)

    @property
    def cycles(self) -> int:
        """Up to the latest end of a wave."""
        return int(self.progress.last_end)

    @property
    def instructions(self) -> int:
        """Those that have issued so far, hints included."""
        waves = self.model.waves
        return int(self.progress.instructions + (waves["head"]["taken"] - waves["first_step"])[waves["is_live"]].sum())

    def run(self, until: int = NEVER, progress: Callable[[int, int], None] | None = None) -> None:
        """Run every cycle before `until`. `progress` is told of the workgroups and instructions done."""
        self._run(until, until, progress)

    def run_past(self, cycle: int) -> int:
        """Returns how far it came. Unlike `run`, it cuts no WGP's turn short, so the pause changes nothing."""
        self._run(NEVER, cycle, None)
        return self.cycles if self.finished else int(self._clock.now)

    def _run(self, until: int, pause: int, progress: Callable[[int, int], None] | None) -> None:
        clock, helpers = self._clock, self._workers[1:]
        clock.until, clock.pause = until, pause
        works = [
            partial(self._work, *self._workers[0], progress),
            *(partial(self._work, *each, None) for each in helpers),
        ]
        if helpers:
            run_together(works, clock, self.model.crew.positions)
        else:
            works[0](lambda: None)
        for model, _ in helpers:
            add_sums(self.model.ledger, model.ledger)
        if not self.finished and clock.now < pause and clock.horizon < until:
            raise RuntimeError(f"the timing model has no wave left that can go on, at cycle {clock.now:,}")

    def _work(
        self, m: Model, go_on: Callable[[], int], progress: Callable[[int, int], None] | None, watch: Callable[[], None]
    ) -> None:
        """A worker asks for nothing before all earlier turns are over, so only one is served at a time."""
        worker, report_at = m.crew.own[0], 0.0
        while go_on():
            requests = int(worker.requests)
            if requests & Request.REFILL:
                self._source.refill(int(m.paths.call[0].slot))
            if requests & Request.START_GROUPS:
                self._start_groups()
            if self._tracer and needs_flush(m):
                self._tracer.flush(int(self._clock.now))
            if progress and time.monotonic() >= report_at:
                report_at = time.monotonic() + 0.1
                progress(int(self.progress.groups_ended), int(self.progress.instructions))
            watch()

    def _start_groups(self) -> None:
        self._source.start_groups()
        demand, slot_of, numbers = self._dispatcher.demand[0], self._dispatcher.slot_of, self.model.paths.group
        [fresh] = (numbers >= demand.available).nonzero()
        if len(fresh) == 0:
            raise RuntimeError(f"the path source ends after {demand.available:,} of {self.groups:,} workgroups")
        slot_of[numbers[fresh] % len(slot_of)] = fresh
        demand.available += len(fresh)

    def busy(self) -> dict[Unit, int]:
        """Cycles of work, summed over all units of each kind."""
        return dict(zip(Unit, self.model.ledger.busy.tolist(), strict=True)) | {
            Unit.LDS: int(self.model.cus["lds"]["busy"].sum())
        }

    def stalls(self) -> dict[Cause, int]:
        """Wave-cycles by cause, largest first."""
        totals = self.model.ledger.stalls.sum(axis=0).tolist()
        return {Cause(cause): total for cause, total in sorted(enumerate(totals), key=lambda each: -each[1]) if total}

    def capture(self) -> Capture | None:
        """The trace of a finished simulation. It can be had once."""
        return self._tracer.finish() if self._tracer else None


def _check_place(gpu: Gpu, place: Place) -> None:
    exists = place.sa in (0, 1) and 0 <= place.simd < SIMDS_PER_WGP and place.wgp >= 0
    if not exists or 2 * place.wgp + place.sa >= gpu.wgps_per_engine:
        raise InputError(
            f"the {gpu.name} has no SIMD {place.simd} in WGP {place.wgp} of shader array {place.sa}: an engine has "
            f"{gpu.wgps_per_engine} WGPs in 2 arrays, and a WGP has {SIMDS_PER_WGP} SIMDs"
        )
