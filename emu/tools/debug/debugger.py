"""`emu.debug`, and what it gives."""

from dataclasses import replace

from emu.device.arguments import Value
from emu.device.cases import Case, case_of, saved_case
from emu.device.kernels import KernelSource, is_saved_launch, kernel_of
from emu.device.options import LaunchOptions, Shape
from emu.device.state import DeviceState
from emu.tools.debug.commands import Interpreter
from emu.tools.debug.display import Display, Displayed
from emu.tools.debug.session import Session
from isa import InputError


class Debugger(Session, Displayed):
    """A launch that can be stopped, looked into, changed, and run in both directions. It has its own memory."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._interpreter = Interpreter(self)

    def command(self, lines: str) -> Display:
        """What `rdnasim debug` answers to these lines. Raises `InputError` at the first bad one."""
        return Display(*map(self._interpreter.run, lines.splitlines()))

    def display(self) -> Display:
        return self.pause.display()


def debug(
    kernel: KernelSource,
    *arguments: Value,
    grid: Shape = 1,
    block: Shape | None = None,
    lds_bytes: int = 0,
    max_instructions: int | None = None,
) -> Debugger:
    """A `Debugger`, stopped before the first instruction. Raises `InputError`.

    The launch is given as to `run`, or is the path of a saved one. The arrays are left as they are.
    """
    options = LaunchOptions(grid, block, lds_bytes, max_instructions)
    if is_saved_launch(kernel):
        return _debug_saved(str(kernel), arguments, options)
    kernel = kernel_of(kernel)
    with case_of(DeviceState.for_kernel(kernel), kernel, arguments, options) as case:
        return Debugger(case)


def _debug_saved(path: str, arguments: tuple[Value, ...], options: LaunchOptions) -> Debugger:
    from emu.device.saved import open_launch

    if arguments or options != LaunchOptions(max_instructions=options.max_instructions):
        raise InputError(f"{path} is a whole launch, so it takes no arguments and no options but max_instructions")
    device, launch = open_launch(path)
    return Debugger(saved_case(device, replace(launch, max_instructions=options.max_instructions)))
