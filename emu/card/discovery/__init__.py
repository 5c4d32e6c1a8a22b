"""Each opcode's trace token as a card gives it, beside the one in the opcode table."""

from emu.card.discovery.sightings import Sighting
from emu.card.discovery.sources import from_captures, from_card

__all__ = ["Sighting", "from_captures", "from_card"]
