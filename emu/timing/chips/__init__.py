"""Chips and cards as tables of parameters, each with its evidence."""

from emu.timing.chips.cores import RDNA4

__all__ = ["RDNA4"]  # the manual imports it from here
