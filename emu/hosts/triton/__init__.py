"""Triton's `rdnasim` back end: its own AMD compiler, CPU tensors, and a driver that launches on the emulated card."""
