"""The files of single waves for ROCprof Compute Viewer, with time charged as AMD's decoder charges it."""

import json
import shutil
from collections import defaultdict
from enum import IntEnum
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isa.classes import VECTOR_ALUS, Unit, class_of
from isa.instruction import Instruction
from sqtt.capture import Capture
from sqtt.layout import WAVE_SLOTS, Kind
from sqtt.ops import BRANCH_NOT_TAKEN, inst_op
from sqtt.scan import NONE
from sqtt.stretches import Stretches

_State = IntEnum("_State", "IDLE EXEC WAIT STALL")
_Category = IntEnum("_Category", "SMEM SALU VMEM FLAT LDS VALU JUMP NEXT IMMED CONTEXT MESSAGE")
_CATEGORY_OF = {
    **dict.fromkeys(VECTOR_ALUS, _Category.VALU),
    **dict.fromkeys((Unit.VMEM, Unit.EXPORT), _Category.VMEM),
    Unit.SEQUENCER: _Category.IMMED,
    Unit.SALU: _Category.SALU,
    Unit.SMEM: _Category.SMEM,
    Unit.LDS: _Category.LDS,
    Unit.BRANCH: _Category.JUMP,
    Unit.MESSAGE: _Category.MESSAGE,
}
_ATTEMPT, _, _STALL, _DURATION, _LINE = range(5)  # the columns of the viewer's instructions; the other is the category
_SPOOLED_BYTES = 1 << 18


def cu_of(sa: Any, wgp: Any) -> Any:
    return sa << 7 | wgp


class WaveFiles:
    """Writes a file for each traced wave, and sums them up."""

    def __init__(self, capture: Capture, folder: Path) -> None:
        self._capture, self._folder = capture, folder
        instructions = capture.kernel.program.instructions
        families = np.array([class_of(each).name for each in instructions] + [""])  # the last entries are for NONE
        self._categories = np.array([_category(each) for each in instructions] + [0])
        self._is_barrier = families == "barrier"
        self._last_barrier_wait = np.maximum.accumulate(
            np.where(families == "barrier_wait", range(len(families)), NONE)
        )
        self._lengths = np.array([inst_op(capture.target.generation, op).cycles for op in range(256)] + [1])
        self.totals = np.zeros((len(instructions), 4), np.int64)  # hits, latency, stall, idle
        self.names: dict[int, dict[int, dict[int, dict[int, Any]]]] = {}  # by engine, SIMD, slot and number

    def write(self) -> None:
        stretches, files = Stretches(), dict[int, _WaveFile]()
        ready = defaultdict[tuple[int, int], NDArray[np.int64]](lambda: np.zeros(0, np.int64))
        for engine, tokens, moves in self._capture.follow():
            announced = tokens.of(Kind.WAVE_READY)
            masks = announced.field("mask")
            for slot in range(WAVE_SLOTS):
                ready[engine, slot] = np.append(ready[engine, slot], announced.cycle[masks >> slot & 1 == 1])
            for number, stretch in stretches.of(moves):
                wave = self._capture.traced_table[number]
                if number not in files:
                    files[number] = self._open(wave)
                place = engine, int(wave["slot"])
                self._add(files[number], stretch, ready[place])
                ready[place] = ready[place][ready[place] > stretch["since"][-1]]
                if stretch["kind"][-1] == Kind.WAVE_END:
                    files.pop(number).close()

    def _open(self, wave: Any) -> "_WaveFile":
        engine, sa, wgp, simd, slot, start, end = wave[["engine", "sa", "wgp", "simd", "slot", "start", "end"]].tolist()
        earlier = self.names.setdefault(engine, {}).setdefault(simd, {}).setdefault(slot, {})
        name = f"se{engine}_sm{simd}_sl{slot}_wv{len(earlier)}.json"
        about = {"cu": cu_of(sa, wgp), "id": len(earlier), "simd": simd, "slot": slot, "begin": start, "end": end}
        earlier[len(earlier)] = [name, start, end]
        return _WaveFile(self._folder / name, {"name": f"SE{engine}", "duration": end - start}, about)

    def _add(self, file: "_WaveFile", stretch: NDArray[Any], ready: NDArray[np.int64]) -> None:
        """A wait is attempted as soon as the wave is free, and anything else when WAVE_READY says so or it issues.

        Until the attempt that follows a barrier, the wave is at the barrier.
        """
        cycles, index, is_end = stretch["cycle"], stretch["instruction"], stretch["kind"] == Kind.WAVE_END
        waits, free = is_end | (stretch["kind"] == Kind.IMMEDIATE), np.minimum(stretch["since"] + 1, cycles)
        silent_wait = self._last_barrier_wait[index - 1]  # gfx12's gives no token
        has_silent_wait = (index > 0) & (silent_wait >= index - stretch["hints"])
        after_barrier = self._is_barrier[stretch["before"]]
        held = has_silent_wait | after_barrier
        announced = np.append(ready, np.iinfo(np.int64).max)[np.searchsorted(ready, free)]
        attempt = np.where(waits & ~held, free, np.minimum(announced, cycles))
        stall = np.where(is_end, 0, cycles - attempt)
        duration = cycles - attempt + self._lengths[stretch["op"]] * ~is_end
        duration[:-1] += ((attempt - free) * after_barrier)[1:]
        category = np.select(
            [is_end, waits, stretch["op"] == BRANCH_NOT_TAKEN],
            [_Category.MESSAGE, _Category.IMMED, _Category.NEXT],
            self._categories[index],
        )
        count = len(stretch) if is_end[-1] else len(stretch) - 1
        own = np.column_stack([attempt, category, stall, duration, index + 1])
        silent = np.column_stack(np.broadcast_arrays(free, int(_Category.IMMED), 0, attempt - free, silent_wait + 1))
        rows = np.stack([silent, own], axis=1)[:count][np.column_stack([has_silent_wait, index != NONE])[:count]]
        done = np.maximum.accumulate(np.append(file.done, rows[:, _ATTEMPT] + rows[:, _DURATION]))
        idle, file.done = (rows[:, _ATTEMPT] - done[:-1]).clip(0), int(done[-1])
        for column, values in zip(self.totals.T, (1, rows[:, _DURATION], rows[:, _STALL], idle), strict=True):
            np.add.at(column, rows[:, _LINE] - 1, values)
        phases = np.where(held, _State.WAIT, _State.IDLE), np.where(waits, _State.WAIT, _State.STALL), int(_State.EXEC)
        lengths = attempt - free, cycles - attempt, np.append(free[1:], cycles[-1]) - cycles
        states, spans = (np.column_stack(np.broadcast_arrays(*each))[:count].ravel() for each in (phases, lengths))
        states, spans = states[spans > 0], spans[spans > 0]
        changes = np.flatnonzero(np.diff(states, prepend=0))
        unknown = int(np.count_nonzero(index[:-1] == NONE))
        file.add(rows, np.column_stack([states[changes], np.add.reduceat(spans, changes)]), unknown)


def _category(instruction: Instruction) -> _Category:
    return _Category.FLAT if instruction.opcode.encoding == "FLAT" else _CATEGORY_OF[class_of(instruction).unit]


class _WaveFile:
    """A wave's two lists grow side by side, so the second waits in a file of its own."""

    def __init__(self, path: Path, outer: dict[str, object], about: dict[str, int]) -> None:
        self._path, self._rows, self._runs, self._unknown, self.done = path, 0, 0, 0, about["begin"]
        self._timeline = SpooledTemporaryFile(_SPOOLED_BYTES, "w+", dir=str(path.parent))  # noqa: SIM115 - until `close`
        path.write_text(json.dumps({**outer, "wave": {**about, "waitcnt": [], "instructions": []}}).removesuffix("]}}"))

    def add(self, rows: NDArray[np.int64], runs: NDArray[np.int64], unknown: int) -> None:
        with self._path.open("a") as file:
            file.write(more_items(rows, self._rows))
        self._timeline.write(more_items(runs, self._runs))
        self._rows, self._runs, self._unknown = self._rows + len(rows), self._runs + len(runs), self._unknown + unknown

    def close(self) -> None:
        with self._timeline, self._path.open("a") as file:
            file.write('], "timeline": [')
            self._timeline.seek(0)
            shutil.copyfileobj(self._timeline, file)
            file.write(f']}}, "num_stitched": {self._rows}, "num_insts": {self._rows + self._unknown}}}')


def more_items(rows: NDArray[np.int64], earlier: int) -> str:
    """The text that adds these rows to a JSON list which has `earlier` ones."""
    return "," * bool(earlier and len(rows)) + json.dumps(rows.tolist(), separators=(",", ":"))[1:-1]
