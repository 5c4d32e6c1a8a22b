"""Describes the public interface of whichever rdnasim is imported.

To pin a release, run this with that release on PYTHONPATH, and keep what it prints as COMMIT.json beside it.
"""

import enum
import inspect
import json
from importlib import import_module

import typer

from emu.cli._application import _application

PACKAGES = "emu", "emu.tinygrad", "isa", "sqtt"
BUILT_BY_USERS = "Capture", "Device", "Job", "SQTTState"


def parameters(function):
    """Each as `name`, `name=default` or `*name`, with `*` before those that go by keyword alone."""
    written = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(text.startswith("*") for text in written):
            written.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        is_plain = isinstance(each.default, int | float | str | tuple | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        written.append(f"{stars}{each.name}{default}")
    return written


def members(name, type_):
    fields = (field for each in type_.__mro__ for field in inspect.get_annotations(each))
    names = {*dir(type_), *fields} - {*dir(Warning), *dir(0), *dir(())}
    for member in sorted(each for each in names if not each.startswith("_")):
        value = getattr(type_, member, None)
        if isinstance(value, enum.Enum):
            yield f"{name}.{member}", [str(value.value)]
        else:
            yield f"{name}.{member}", parameters(value) if inspect.isroutine(value) and callable(value) else []
    if type_.__name__ in BUILT_BY_USERS:
        yield f"{name}()", parameters(type_)


def surface():
    found = {}
    for package in PACKAGES:
        module = import_module(package)
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value):
                found |= {f"{package}.{name}": [], **dict(members(f"{package}.{name}", value))}
            else:
                found[f"{package}.{name}"] = parameters(value)
    for name, command in typer.main.get_command(_application([])).commands.items():
        found[f"rdnasim {name}"] = []
        for each in command.params:
            for option in (*each.opts, *each.secondary_opts):
                if option.startswith("-"):
                    found[f"rdnasim {name} {option}"] = ["flag" if each.is_flag else "value"]
    return found


if __name__ == "__main__":
    print("{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface().items()) + "\n}")
