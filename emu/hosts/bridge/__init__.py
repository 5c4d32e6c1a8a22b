"""Standing in for a shared library: a thin C forwarder in the program, and a Python process that answers its calls.

`route.forwarding` builds the forwarder and starts a server for each process that calls it. The server hands each call
to a `server.Service`, which reaches the caller's memory through a `process.Process`.
"""
