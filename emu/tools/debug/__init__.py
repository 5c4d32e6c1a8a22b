"""A debugger that also runs backwards.

A run repeats exactly, so a moment in it is just a count of instructions. `loop` runs to such a moment, `checkpoints`
keeps some to start from, and `timeline` goes to any, or searches back for the last that matches. `session` adds the
chosen wave, the breakpoints and the questions; `commands` gives those gdb's words; and `debugger` is what users hold.
"""
