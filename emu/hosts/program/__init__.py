"""`rdnasim exec`, apart from the routes in.

`supervisor` runs the program. Each process that holds a device submits its launches to a `ProgramCard`, which follows
the `Settings` in its environment and writes to a common `journal`. At the end, `summary` reads that.
"""
