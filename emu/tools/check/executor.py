"""An executor that runs the checks' loop in place of the engine's."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import SCC_SLOT
from emu.engine.executor import Executor, resident_groups
from emu.engine.launch import Launch
from emu.engine.machine import RUNNING, Stop, build_machine
from emu.paths import STEP
from emu.tools.check import lockstep
from emu.tools.check.history import LINE_BYTES, make_history
from emu.tools.check.lds import DWORD_CELLS
from emu.tools.check.plans import Plans
from emu.tools.check.registers import BLOCK_DWORDS
from emu.tools.check.shadow import CURSOR, EVENT, LOG_LENGTH, TOUCH, WATCH, Shadow
from emu.tools.check.undefined import make_junk
from isa.instruction import EXEC_HI, EXEC_LO, NULL, TTMP0

_STRETCHES = 1 << 16  # logged between returns to Python
_TRACKED_LDS_BYTES = 6 << 20  # all that the largest card has; each byte takes about 60 to track


class CheckingExecutor(Executor):
    """Runs a launch and its twin on forks of its memory. Between calls of `proceed`, read `shadow`'s logs."""

    def __init__(self, original: Launch, sample: int | None) -> None:
        launch, self._twin_launch = original.fork(), original.fork()
        super().__init__(launch)
        self.plans, self.last_stop, groups = Plans(launch.dispatch.kernel), Stop.PAUSED, launch.dispatch.groups
        self.groups = min(sample or groups, groups)
        evenly = [number * (groups - 1) // max(self.groups - 1, 1) for number in range(self.groups * bool(sample))]
        self._sample = np.array([*evenly, groups] if sample else [], np.int64)
        room = _TRACKED_LDS_BYTES // max(launch.lds_bytes, 1)
        self.open(max(min(resident_groups(launch), self.groups, room), 1), with_paths=False)

    def _bind(self) -> Callable[[], int]:
        twin = build_machine(self._twin_launch, self.linker, len(self.machine.groups), 0)
        twin = twin._replace(ops=self.machine.ops)
        twin.waves["group"] = self.machine.waves["group"]  # the barrier's state
        self.shadow = self._build_shadow()
        advance = lockstep.advance.bind(self.machine, twin, self.shadow)

        def noting_stop() -> int:
            self.last_stop = Stop(advance())
            return self.last_stop

        return noting_stop

    @property
    def pc(self) -> int:
        """Of the wave that stopped, as an index into the program."""
        control = self.machine.control[0]
        return int(self.machine.waves[control.slot, control.wave].pc)

    def _spins_forever(self) -> bool:
        """This loop pauses between waves, so none is the latest."""
        return bool(np.any(self.machine.waves["state"] == RUNNING)) and self._all_spin()

    def _interrupt(self) -> None:
        self._twin_launch.host.interrupt()
        super()._interrupt()

    def _link(self) -> None:
        super()._link()
        self.plans.prepare(self.pc)

    def _build_shadow(self) -> Shadow:
        launch, (slots, waves) = self.launch, self.machine.waves.shape
        cells = launch.lds_bytes * (waves > 1)
        return Shadow(
            cursor=np.zeros(1, CURSOR),
            events=np.zeros(LOG_LENGTH + 1, EVENT),
            stretches=np.zeros((2, _STRETCHES), np.int64),
            plans=self.plans.table,
            watches=np.zeros((slots, waves), WATCH),
            sample=self._sample,
            tables=launch.space.table.tables,
            twin_tables=self._twin_launch.space.table.tables,
            shares_l0=not launch.dispatch.kernel.descriptor.wgp_mode,
            junk=make_junk(),
            given_sgprs=_given_sgprs(self.machine.start.given_sgprs),
            lds_origins=np.zeros((slots, launch.lds_bytes // 4), np.int64),
            scratch_origins=np.zeros((slots, waves, -(-launch.dispatch.scratch_bytes // 4)), np.int64),
            stored=np.zeros((2, 4 * BLOCK_DWORDS), np.uint8),
            lds_bytes=launch.dispatch.lds_bytes,
            touches=np.zeros((slots, cells, 3), TOUCH),
            written=np.zeros((slots, cells), np.int64),
            cell_shifts=np.full(slots, DWORD_CELLS),
            banks=np.zeros(1, STEP),
            history=make_history(),
            line_dwords=np.zeros(LINE_BYTES // 4 + 2, np.uint32),
        )


def _given_sgprs(count: int) -> NDArray[np.bool_]:
    """Those that the dispatch sets: the user's, the workgroup's ids and information, EXEC and the TTMPs."""
    given = np.zeros(SCC_SLOT + 1, np.bool_)
    given[:count] = given[TTMP0 : NULL + 1] = given[[EXEC_LO, EXEC_HI]] = True
    return given
