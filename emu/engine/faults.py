"""Saying what went wrong in the guest, and where."""

from typing import Any

import numpy as np

from emu.codegen.state import SCC_SLOT, Status
from emu.engine.launch import Launch
from emu.engine.machine import AT_BARRIER, RUNNING, Machine
from emu.errors import GuestFault, WaveState
from isa.instruction import EXEC_HI, EXEC_LO


def wave_state(launch: Launch, machine: Machine, slot: int, number: int) -> WaveState:
    wave, lanes, ticket = machine.waves[slot, number], machine.start.lanes, machine.paths.group[slot]
    group, instructions = (
        launch.sample[ticket] if len(launch.sample) else ticket,
        launch.dispatch.kernel.program.instructions,
    )
    sgprs = wave.sgprs.tolist()
    return WaveState(
        launch.dispatch.group_id(int(group)),
        number,
        instructions[wave.pc if wave.pc < len(instructions) else wave.previous_pc].address,
        int(wave.executed),
        tuple(sgprs[:SCC_SLOT]),
        machine.vgprs[slot, number].reshape(-1, lanes).copy(),
        sgprs[EXEC_LO] | sgprs[EXEC_HI] * (lanes == 64) << 32,
        bool(sgprs[SCC_SLOT]),
    )


class Faults:
    def __init__(self, launch: Launch, machine: Machine) -> None:
        self._launch, self._machine, self._kernel = launch, machine, launch.dispatch.kernel
        self._instructions = launch.dispatch.kernel.program.instructions

    @property
    def _stopped(self) -> tuple[int, int]:
        control = self._machine.control[0]
        return int(control.slot), int(control.wave)

    def _place(self, pc: int) -> str:
        from isa.analysis.places import place_of  # reading DWARF is slow to import

        return str(place_of(self._kernel, self._instructions[pc].address))

    def _fault(self, slot: int, number: int, pc: int, problem: str, lane: int = -1) -> GuestFault:
        instruction, wave = self._instructions[pc], wave_state(self._launch, self._machine, slot, number)
        who = f"kernel {self._kernel.demangled}, workgroup {wave.workgroup}, wave {number}"
        place = who + f", lane {lane}" * (lane >= 0) + f", at {self._place(pc)} `{instruction}`"
        return GuestFault(f"{place}: {problem}", instruction.address, wave, lane if lane >= 0 else None)

    def _here(self, problem: str, lane: int = -1) -> GuestFault:
        return self._fault(*self._stopped, self._machine.waves[self._stopped].pc, problem, lane)

    def unsupported(self, reason: str) -> GuestFault:
        return self._here(f"cannot execute this, because {reason}")

    def unanswered(self, reason: str) -> GuestFault:
        return self._fault(*self._stopped, self._machine.waves[self._stopped].previous_pc, reason)

    def left_the_code(self) -> GuestFault:
        wave = self._machine.waves[self._stopped]
        if wave.previous_pc < 0:
            return GuestFault(f"kernel {self._kernel.demangled} has no instructions")
        traits = self._instructions[wave.previous_pc].opcode.traits
        if traits.isdisjoint({"jump", "call", "conditional"}):
            return self._fault(
                *self._stopped, wave.previous_pc, "the wave runs off the end of the code; is s_endpgm missing?"
            )
        return self._fault(*self._stopped, wave.previous_pc, "the wave goes to an address where no instruction starts")

    def from_handler(self) -> GuestFault:
        access, status = self._machine.access[0], Status(self._machine.control[0].status)
        address, size, lane = int(access.fault_address) % (1 << 64), int(access.bytes), int(access.fault_lane)
        match status:
            case Status.BAD_ADDRESS:
                why = self._launch.space.explain(address, size)
                return self._here(f"it accesses {size} bytes at address {address:#x}, {why}", lane)
            case Status.BAD_SCRATCH_ADDRESS:
                stack = f"a lane has {self._launch.dispatch.scratch_bytes:,} bytes"
                return self._here(f"it accesses scratch at address {address:#x}, and {stack}", lane)
            case Status.MISALIGNED_ATOMIC:
                return self._here(f"an atomic of {size} bytes at address {address:#x} is not aligned", lane)
            case Status.BAD_IMAGE_FORMAT:
                kinds = "compressed, video and packed depth formats are not executed"
                return self._here(f"its image has format {address}; {kinds}")
            case Status.BAD_SAMPLER:
                return self._here("its sampler has a custom border colour or a half border, which are not executed")
            case Status.TRAP:
                return self._here("the kernel traps")
        return self._here("the wave halts, and nothing would wake it")

    def barrier_deadlock(self) -> GuestFault:
        slot = self._stopped[0]
        group, waves = self._machine.groups[slot], self._machine.waves[slot]
        number = int(np.argmax((waves["state"] == AT_BARRIER) & (waves["has_signalled"] == 0)))
        problem = f"deadlock: {group.live} waves wait at a barrier that only {group.signalled} have signalled"
        return self._fault(slot, number, waves[number].previous_pc, problem)

    def _running_wave(self, problem: str) -> GuestFault:
        """Blames the running wave that has executed the most, and says who waits for it."""
        waves: Any = self._machine.waves
        if not (running := waves["state"] == RUNNING).any():
            return GuestFault(f"kernel {self._kernel.demangled}: {problem}")
        slot, number = divmod(int(np.argmax(np.where(running, waves["executed"], -1))), waves.shape[1])
        if waiting := [wave for wave in waves[slot] if wave.state == AT_BARRIER]:
            barrier = self._place(waiting[0].previous_pc)
            problem += f"; {len(waiting)} of its workgroup's waves wait for it at the barrier at {barrier}"
        return self._fault(slot, number, min(waves[slot, number].pc, len(self._instructions) - 1), problem)

    def endless_spin(self, limit: int) -> GuestFault:
        cause = "deadlock: the wave spins, and no wave is left to change what it reads"
        started = self._machine.control[0].finished + self._resident_groups()
        if started < self._launch.groups:
            cause += f" ({self._launch.groups - started:,} workgroups have no room to start)"
        return self._running_wave(f"{cause}, so it would reach the limit of {limit:,} instructions")

    def _resident_groups(self) -> int:
        """Under timing, the executor is ahead of the card by a few."""
        paths, live = self._machine.paths, self._machine.groups["live"] > 0
        return int(np.sum(live & paths.taken.any(axis=1) if paths.steps.size else live))

    def over_limit(self, limit: int) -> GuestFault:
        return self._running_wave(f"the run has reached its limit of {limit:,} instructions (--max-instructions)")
