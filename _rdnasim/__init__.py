"""Private groundwork for `isa`, `sqtt` and `emu`: compiled loops, the disk cache, files, errors and tables."""
