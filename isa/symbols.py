"""C++ symbols as their authors wrote them, and finding one by such a name."""

import re
from collections.abc import Collection

from _rdnasim.errors import InputError, some_of

_OPENING, _CLOSING = "<({[", ">)}]"


def demangle(symbol: str) -> str:
    """`_Z5scalePff` is `scale(float*, float)`. Any other name stays as it is."""
    if not symbol.startswith("_Z"):
        return symbol
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol


def choose_symbol(name: str, symbols: Collection[str], what: str) -> str:
    """The one symbol that `name` stands for: itself, its signature, or its name with as much as tells it apart."""
    if name in symbols:
        return name
    wanted = _without_spaces(name)
    spellings = {symbol: _spellings(demangle(symbol)) for symbol in symbols}
    matches = [symbol for symbol in symbols if wanted in spellings[symbol]]
    exact = [symbol for symbol in matches if spellings[symbol][wanted]]
    if len(exact or matches) == 1:
        return (exact or matches)[0]
    if matches:
        raise InputError(f"{name} may be any of {listed(matches)}")
    raise InputError(f"there is no {what} {name}" + f", only {listed(symbols)}" * bool(symbols))


def listed(symbols: Collection[str]) -> str:
    """For a message. Signatures have commas of their own, so they take a line each."""
    names = list(map(demangle, symbols))
    return (
        some_of(names) if names == list(symbols) else some_of([f"\n  {name}" for name in names]).replace(", \n", "\n")
    )


def _spellings(signature: str) -> dict[str, bool]:
    """Each way to shorten `void ns::f<int>(int*)`, and whether it keeps the whole of `ns::f<int>`."""
    outline = _outline(signature)
    parameters = re.search(r"(?<=\S)\(_*\)(?!::)", outline)
    end = parameters.start() if parameters else len(outline)
    start = outline.rfind(" ", 0, end) + 1
    starts = [start, *(scope.end() for scope in re.compile("::").finditer(outline, start, end))]
    before_template = re.sub("<_*>$", "", outline[:end])
    stops = [len(before_template), end, parameters.end() if parameters else end, len(outline)]
    return {
        _without_spaces(signature[first:stop]): first <= start and stop >= end
        for first in (0, *starts)
        for stop in stops
    }


def _outline(signature: str) -> str:
    """With `_` for each character that stands inside brackets."""
    depth, characters = 0, []
    for character in signature:
        depth -= character in _CLOSING
        characters.append("_" if depth > 0 else character)
        depth += character in _OPENING
    return "".join(characters)


def _without_spaces(name: str) -> str:
    return "".join(name.split())
