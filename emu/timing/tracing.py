"""From the model's events and stalls to a synthetic capture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit.records import Array
from emu.engine.dispatch import Dispatch
from emu.timing.accounting.sidecar import SIDECAR, SidecarWriter
from emu.timing.accounting.stalls import Cause
from emu.timing.building import Setup
from emu.timing.core.neighbour import NeighbourIssue
from emu.timing.model import Model
from sqtt.capture import Capture
from sqtt.layout import ISSUE_KINDS, Kind
from sqtt.writer import EVENT, TracedLaunch, TraceWriter


class Tracer:
    def __init__(self, dispatch: Dispatch, setup: Setup, model: Model) -> None:
        self._dispatch, self._setup, self._model = dispatch, setup, model
        self._writer, self._sidecar = _new_writer(dispatch, setup), SidecarWriter()
        if setup.neighbours:
            sent = [_neighbour_events(*each) for each in setup.neighbours.items()]
            self._writer.write(np.concatenate(sent, dtype=EVENT), until=0)

    def flush(self, until: int | None = None) -> None:
        """Empty the model's buffers. It has yet to run the cycles from `until` on."""
        ledger, cursor = self._model.ledger, self._model.log.cursor[0]
        self._writer.write(self._model.log.events[: cursor.count], until=until)
        self._sidecar.add(ledger.runs[: ledger.run_count[0]])
        cursor.count = ledger.run_count[0] = 0

    def finish(self) -> Capture:
        self.flush()
        dispatch, kernel, gpu = self._dispatch, self._dispatch.kernel, self._setup.gpu
        lists_every_issue = set(ISSUE_KINDS).isdisjoint(self._setup.exclude)
        return Capture(
            arch=kernel.target.name,
            kernel_name=kernel.name,
            code_object=kernel.file,
            streams=self._writer.finish(),
            grid=dispatch.grid,
            block=dispatch.block,
            wave_size=kernel.descriptor.wave_size,
            load_base=dispatch.load_base,
            synthetic=True,
            notes={"gpu": gpu.name, "clock_mhz": gpu.clock_mhz},
            sidecars={SIDECAR: self._finish_sidecar()} if lists_every_issue else {},
        )

    def _finish_sidecar(self) -> bytes:
        ledger, places = self._model.ledger, self._model.simds["place"]
        waves = np.bincount(places["engine"], places["traced_waves"], self._setup.gpu.engines).astype(int).tolist()
        stalls = ledger.stalls.sum(axis=0).tolist()
        barrier_share = stalls[Cause.BARRIER] / max(sum(stalls) + int(self._model.progress[0].instructions), 1)
        return self._sidecar.finish(waves, ledger.tallies, None if self._setup.neighbours else barrier_share)


def _new_writer(dispatch: Dispatch, setup: Setup) -> TraceWriter:
    kernel, descriptor = dispatch.kernel, dispatch.kernel.descriptor
    address, words = dispatch.load_base + kernel.entry_address, (descriptor.rsrc1, descriptor.rsrc2, descriptor.rsrc3)
    return TraceWriter(
        kernel.target.generation,
        engines=range(setup.gpu.engines),
        traced=setup.traced,
        launch=TracedLaunch(address, dispatch.grid, dispatch.block, descriptor.wave_size, *words, dispatch.lds_bytes),
        exclude=setup.exclude,
    )


def _neighbour_events(engine: int, issues: Array[NeighbourIssue]) -> NDArray[Any]:
    events = np.zeros(len(issues), EVENT)
    events["kind"], events["engine"] = Kind.INST, engine
    events["cycle"], events["value"] = issues["issued"], issues["op"]
    return events
