"""Naming the waves and addresses of an event."""

from typing import Any

from emu.engine.launch import Launch
from emu.tools.check.findings import Witness


def witness_of(launch: Launch, event: Any) -> Witness:
    return Witness(launch.dispatch.group_id(int(event.group)), int(event.wave), int(event.executed))


def wave_text(witness: Witness) -> str:
    return f"workgroup {witness.workgroup}, wave {witness.wave}"


def address_text(launch: Launch, address: int) -> str:
    allocation = launch.space.find(address)
    if allocation is None:
        return f"address {address:#x}"
    return f"offset {(address - allocation.address) % (1 << 48):,} of {allocation.name}"
