"""A card that outlives its launches: memory, modules, arguments, and the calls that kernels make to the host."""
