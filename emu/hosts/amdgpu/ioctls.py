"""What the parts of the driver share: how an ioctl is declared, and how it fails."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

AMDGPU = 0x40  # a driver's own ioctls are numbered from here


class Unsupported(Exception):
    """Names a request that the real driver would serve."""


class Ioctl(NamedTuple):
    """The argument's fields are passed to `serve`, and the tuple that it returns, if any, is written back."""

    serve: Callable[..., tuple[int, ...] | None]
    takes: str  # layouts, as `struct` has them
    gives: str
    gives_at: int  # an offset into the argument


def ioctl(number: int, takes: str = "", gives: str = "", at: int = 0) -> Callable[[Method], Method]:
    """Marks a method, which fails by raising `OSError` or `Unsupported`."""

    def mark(method: Method) -> Method:
        vars(method)["ioctl"] = number, f"<{takes}", f"<{gives}", at
        return method

    return mark


def ioctls_of(*parts: object) -> dict[int, Ioctl]:
    found = {}
    for part in parts:
        for name, member in vars(type(part)).items():
            if hasattr(member, "ioctl"):
                number, *layouts = member.ioctl
                found[number] = Ioctl(getattr(part, name), *layouts)
    return found


def failure(number: int) -> OSError:
    return OSError(number, "as the kernel would answer")
