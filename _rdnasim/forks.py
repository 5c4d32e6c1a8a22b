"""Keeping `fork` away from work that holds a lock: the child would get the lock, but not the thread that frees it."""

import functools
import os
import sys
import threading
import weakref

_registry = threading.RLock()
_guards: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_held: "list[threading.RLock]" = []


class _Own(threading.local):
    def __init__(self) -> None:
        self.guard = threading.RLock()
        with _registry:
            _guards.add(self.guard)


_own = _Own()


def no_fork() -> "threading.RLock":
    """Within `with no_fork():`, another thread's fork waits. Enter it before any lock, lazy import or use of LLVM.

    Each thread has a guard of its own, so threads do not wait for each other.
    """
    return _own.guard


def _before() -> None:
    _registry.acquire()
    for guard in list(_guards):
        guard.acquire()
        _held.append(guard)


def _after() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


def _renew_property_locks() -> None:
    """Python 3.11 computes a `cached_property` under a lock that all instances share."""
    modules = (module for name, module in list(sys.modules.items()) if name.startswith(("isa.", "sqtt.", "emu.")))
    for owner in [each for module in modules for each in vars(module).values() if isinstance(each, type)]:
        for attribute in vars(owner).values():
            if isinstance(attribute, functools.cached_property):
                vars(attribute)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
    if sys.version_info < (3, 12):
        os.register_at_fork(after_in_child=_renew_property_locks)
