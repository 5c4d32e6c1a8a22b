"""A wave as users see it."""

from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emu.codegen.state import SCC_SLOT
from emu.engine.dispatch import Triple
from emu.engine.machine import AT_BARRIER, ENDED
from emu.tools.check.registers import register_name
from emu.tools.debug import places
from emu.tools.debug.code import Code, Site
from emu.tools.debug.display import Display, Displayed, Table
from emu.tools.debug.places import Place, register_place
from emu.tools.debug.timeline import Timeline, WaveId
from isa.instruction import EXEC_LO, M0, SCC, VCC_LO, VGPR0

_SGPRS_IN_A_ROW = 4
_LANES_SHOWN = 8


class _Registers:
    def __init__(self, timeline: Timeline, wave: WaveId, first: int, count: int) -> None:
        self._timeline, self._wave, self._numbers = timeline, wave, range(first, first + count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __setitem__(self, number: int, value: ArrayLike) -> None:
        """A float is stored as the bits of an f32."""
        places.write(self._timeline, self._place(number), np.asarray(value))

    def _place(self, number: int) -> Place:
        return register_place(self._numbers[index(number)], 1, self._wave)


class ScalarRegisters(_Registers):
    def __getitem__(self, number: int | slice) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        return int(places.read(self._timeline, self._place(number)))


class VectorRegisters(_Registers):
    def __getitem__(self, number: int | slice) -> NDArray[np.uint32]:
        """A copy, which is read-only so that a change to it is not silently lost."""
        if isinstance(number, slice):
            lanes = np.array([self[each] for each in range(len(self))[number]])
        else:
            lanes = places.read(self._timeline, self._place(number))
        lanes.flags.writeable = False
        return lanes


class Wave(Displayed):
    """It follows the debugger through time. `s[n]` and `v[n]` can be assigned to."""

    def __init__(self, timeline: Timeline, code: Code, wave: WaveId) -> None:
        self._timeline, self._code, self._id = timeline, code, wave
        self.workgroup: Triple = timeline.dispatch.group_id(wave.group)
        self.number = wave.wave  # within its workgroup
        self.s = ScalarRegisters(timeline, wave, 0, SCC_SLOT)
        self.v = VectorRegisters(timeline, wave, VGPR0, timeline.machine.vgprs.shape[2] // timeline.machine.start.lanes)

    @property
    def name(self) -> str:
        return f"workgroup {self.workgroup}, wave {self.number}"

    @property
    def site(self) -> Site:
        """Its next instruction, or its last once it has ended."""
        return self._code.site(places.index_of(self._timeline, self._id))

    @property
    def pc(self) -> int:
        return places.address_of(self._timeline, self._id)

    @property
    def executed(self) -> int:
        return int(places.state_of(self._timeline, self._id).executed)

    @property
    def state(self) -> str:
        states = {ENDED: "ended", AT_BARRIER: "at a barrier"}
        return states.get(int(places.state_of(self._timeline, self._id).state), "running")

    @property
    def exec(self) -> int:
        return self._mask(EXEC_LO)

    @property
    def vcc(self) -> int:
        return self._mask(VCC_LO)

    @property
    def scc(self) -> bool:
        return bool(places.read(self._timeline, register_place(SCC, 1, self._id)))

    def display(self) -> Display:
        """The registers that its code names, and the first lanes."""
        named = sorted(set[int]().union(*(each.reads | each.writes for each in self._timeline.instructions)))
        digits = 2 + self._timeline.machine.start.lanes // 4
        masks = f"exec {self.exec:#0{digits}x}  vcc {self.vcc:#0{digits}x}  scc {self.scc:d}  m0 {self.s[M0]:#x}"
        cells = [(register_name(n), f"{self.s[n]:#010x}") for n in named if n < M0 and n not in (VCC_LO, VCC_LO + 1)]
        cells += [("", "")] * (-len(cells) % _SGPRS_IN_A_ROW)
        sgprs = [sum(cells[at : at + _SGPRS_IN_A_ROW], ()) for at in range(0, len(cells), _SGPRS_IN_A_ROW)]
        vgprs = [
            (f"v{number}", *(f"{each:08x}" for each in self.v[number][:_LANES_SHOWN]))
            for number in range(len(self.v))
            if VGPR0 + number in named
        ]
        return Display(
            f"{self.name}, at {self.site}",
            masks,
            Table((), sgprs, "><" * _SGPRS_IN_A_ROW) if sgprs else "",
            Table(("lane", *map(str, range(_LANES_SHOWN))), vgprs, "<" + ">" * _LANES_SHOWN) if vgprs else "",
        )

    def _mask(self, register: int) -> int:
        dwords = self._timeline.machine.start.lanes // 32
        return int(places.read(self._timeline, register_place(register, dwords, self._id)))
