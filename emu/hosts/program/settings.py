"""What `exec` was asked to do, which reaches every process of the program through the environment."""

import json
import os
from dataclasses import asdict, dataclass

_VARIABLE, _GPU_VARIABLE = "RDNASIM_EXEC", "RDNASIM_GPU"

DEFAULT_BUDGET = 4_000_000


def default_gpu() -> str:
    return os.environ.get(_GPU_VARIABLE) or "7900xtx"


def is_under_exec() -> bool:
    return _VARIABLE in os.environ


@dataclass(frozen=True)
class Settings:
    gpu: str
    time: bool = False
    check: bool = False
    mute: tuple[str, ...] = ()  # kinds of finding
    trace: str | None = None  # a pattern of kernel names
    save: str | None = None  # likewise
    calls: tuple[int, int] | None = None  # the first and the last of each kernel, from 1, that are traced or saved
    out: str | None = None
    budget: int = DEFAULT_BUDGET
    threads: int | None = None
    max_instructions: int | None = None
    journal: str | None = None  # the paths of two open files of `exec`
    counter: str | None = None

    @classmethod
    def from_environment(cls) -> "Settings":
        """Outside `exec`, only the card can be chosen."""
        if not is_under_exec():
            return cls(default_gpu())
        fields = json.loads(os.environ[_VARIABLE])
        return cls(**fields | {name: tuple(value) for name, value in fields.items() if isinstance(value, list)})

    @property
    def finds_unwritten(self) -> bool:
        """Whether fresh device memory is to be marked, so that `check` sees who depends on it."""
        return self.check and "uninitialized" not in self.mute

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}
