"""The tinygrad device. `emu.tinygrad` registers it."""
