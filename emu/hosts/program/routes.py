"""The environment in which a program finds the card, whichever way it looks for one."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from emu.hosts.amdgpu import route as amdgpu
from emu.hosts.hsa import route as hsa
from emu.hosts.program.settings import Settings

Route = Callable[[Settings], AbstractContextManager[dict[str, str]]]

# Of these, ours go before the user's. Other variables replace theirs.
_LISTS = ("LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH", "ASAN_OPTIONS")


def _python(_: Settings) -> AbstractContextManager[dict[str, str]]:
    startup = Path(__file__).parents[1] / "tinygrad" / "startup"
    return nullcontext({"TRITON_DEFAULT_BACKEND": "rdnasim", "PYTHONPATH": str(startup)})


_ROUTES: tuple[Route, ...] = (_python, hsa.route, amdgpu.route)


@contextmanager
def environment_with_card(settings: Settings) -> Iterator[dict[str, str]]:
    environment = os.environ | settings.environment()
    with ExitStack() as routes:
        for route in _ROUTES:
            for name, value in routes.enter_context(route(settings)).items():
                rest = environment.get(name) if name in _LISTS else None
                environment[name] = f"{value}:{rest}" if rest else value
        yield environment
