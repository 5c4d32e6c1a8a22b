"""What passes in an emulator and fails on a card.

`lockstep` runs the launch an instruction at a time, beside a twin that starts from junk. What depends on values is
checked there, in compiled code (`undefined`, `lds`, `global_memory`, `operands`), and put into words by `events`.
What depends only on a wave's path is checked in Python, once for each state and stretch of code (`waits`, `hazards`,
`expert`, `deallocation`, through `automaton`).
"""
