"""gdb's words. A command's docstring is its help: how it is written, two spaces, and what it does."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from emu.tools.debug import places, views
from emu.tools.debug.display import Display, Displayed, Table
from emu.tools.debug.expressions import MOST_BYTES, NAMES
from emu.tools.debug.numbers import TYPES, formatted, number_text
from emu.tools.debug.places import REGISTER_SPACES, Place
from emu.tools.debug.session import WRITES_FOLLOWED, Session
from isa import InputError

Answer = Display | Displayed | str | None
Action = TypeVar("Action", bound=Callable[..., Answer])

LONGEST_LINE = 2000

_AROUND = 5  # lines or instructions on either side
_MOST_WRITES = 200
_UNITS = {"b": 8, "h": 16, "w": 32, "g": 64}  # gdb's letters, in bits
_BREAK = re.compile(r"(.*?)(?:(?:^| )workgroup (\(.*?\)|\S+))?(?:(?:^| )(?:wave|thread) (\S+))?(?:(?:^| )if (.+))?")


class Command(NamedTuple):
    names: tuple[str, ...]
    action: Callable[..., Answer]


COMMANDS: dict[str, Command] = {}


def command(*names: str) -> Callable[[Action], Action]:
    """The first is its name, and the others are short for it."""

    def register(action: Action) -> Action:
        COMMANDS.update(dict.fromkeys(names, Command(names, action)))
        return action

    return register


def command_named(word: str) -> Command:
    """Any beginning of a name will do, if no other begins so."""
    matches = [COMMANDS[word]] if word in COMMANDS else {COMMANDS[name] for name in COMMANDS if name.startswith(word)}
    if len(matches) != 1:
        names = sorted(each.names[0] for each in matches)
        raise InputError(
            f"{word} may be {', '.join(names)}" if names else f"there is no command {word!r:.40}; try help"
        )
    return next(iter(matches))


def _number(text: str, default: int | None = None) -> int:
    if not text and default is not None:
        return default
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"a whole number is needed, and {text!r:.40} is none" if text else "a number is missing")
    return int(text)


def _workgroup(text: str) -> tuple[int, ...]:
    return tuple(_number(part.strip()) for part in text.strip("()").split(","))


class Interpreter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._displays: list[str] = []
        self.has_quit = False
        self.last_move = ""  # the last command, if it moved the debugger

    def run(self, line: str) -> Display:
        """Raises `InputError`."""
        if len(line) > LONGEST_LINE:
            raise InputError(f"a command has at most {LONGEST_LINE:,} characters")
        if not (line := " ".join(line.partition("#")[0].split())):
            return Display()
        word, rest = re.fullmatch(r"([a-z-]+|\S+) ?(.*)", line).groups()  # type: ignore[union-attr]
        pause, answer = self._session.pause, command_named(word).action(self, rest)
        self.last_move = line if self._session.pause is not pause else ""
        shown = [self._print(each) for each in self._displays] if self.last_move else []
        return Display(answer.display() if isinstance(answer, Displayed) else answer or "", *shown)

    def words(self, is_first: bool) -> list[str]:
        """That can be typed there."""
        if is_first:
            return sorted({each.names[0] for each in COMMANDS.values()})
        session = self._session
        files = dict.fromkeys(line.file.rpartition("/")[2] for line in session._code.lines if line)
        return [*session._buffers.by_name, *session._code.labels, *files, *self._subjects(), *NAMES]

    @command("break", "b")
    def _break(self, rest: str, temporary: bool = False) -> Answer:
        """break PLACE [workgroup X,Y,Z] [wave N] [if CONDITION]  Stop before a label, 0xADDRESS, LINE or FILE:LINE"""
        location, group, wave, condition = _BREAK.fullmatch(rest).groups()  # type: ignore[union-attr]
        point = self._session.break_at(
            location or self._session.wave.pc,
            condition,
            workgroup=_workgroup(group) if group else None,
            wave=_number(wave) if wave else None,
            temporary=temporary,
        )
        return f"{point.name} at {point.what}"

    @command("tbreak")
    def _tbreak(self, rest: str) -> Answer:
        """tbreak ...  Like break, for one stop"""
        return self._break(rest, temporary=True)

    @command("watch", "wa")
    def _watch(self, rest: str, on: str = "write") -> Answer:
        """watch WHAT [if CONDITION]  Stop when a register or memory changes"""
        expression, _, condition = rest.partition(" if ")
        point = self._session.watch(expression, condition or None, on=on)
        return f"{point.name}: {point.what}"

    @command("rwatch")
    def _rwatch(self, rest: str) -> Answer:
        """rwatch ...  Stop when memory is read"""
        return self._watch(rest, "read")

    @command("awatch")
    def _awatch(self, rest: str) -> Answer:
        """awatch ...  Stop when memory is read or written"""
        return self._watch(rest, "access")

    @command("condition")
    def _condition(self, rest: str) -> None:
        """condition N [CONDITION]  Change a breakpoint's condition"""
        (number, _, condition), points = rest.partition(" "), self._session.breakpoints
        points.set_condition(points[_number(number)], condition or None, self._session._chosen)

    @command("ignore")
    def _ignore(self, rest: str) -> None:
        """ignore N COUNT  Pass a breakpoint so many times"""
        number, _, count = rest.partition(" ")
        self._session.breakpoints[_number(number)].to_ignore = _number(count)

    @command("delete", "d")
    def _delete(self, rest: str) -> None:
        """delete [N...]  Remove these breakpoints, or all"""
        for number in self._numbers(rest):
            self._session.delete(number)

    @command("disable", "dis")
    def _disable(self, rest: str, is_enabled: bool = False) -> None:
        """disable [N...]  Switch them off"""
        for number in self._numbers(rest):
            self._session.breakpoints[number].is_enabled = is_enabled

    @command("enable")
    def _enable(self, rest: str) -> None:
        """enable [N...]  Switch them on again"""
        self._disable(rest, is_enabled=True)

    def _numbers(self, text: str) -> set[int]:
        points = self._session.breakpoints
        return {each.number for each in ([points[_number(word)] for word in text.split()] or points)}

    @command("continue", "c")
    def _continue(self, rest: str) -> Answer:
        """continue [N]  Run to a breakpoint, a fault or the end; pass the present breakpoint N-1 times"""
        if (count := _number(rest, 1)) > 1 and (point := self._session.pause.breakpoint):
            point.to_ignore = count - 1
        return self._session.resume()

    @command("run", "r")
    def _run(self, _: str) -> Answer:
        """run  Continue from the start"""
        self._session.go_to(0)
        return self._session.resume()

    @command("starti", "start")
    def _starti(self, _: str) -> Answer:
        """starti  Go back to the start"""
        return self._session.go_to(0)

    @command("advance", "until", "u")
    def _advance(self, rest: str) -> Answer:
        """advance PLACE  Continue until the chosen wave comes there"""
        session = self._session
        point = session.break_at(rest, wave=session.wave.number)
        try:
            return session.resume()
        finally:
            session.delete(point)

    @command("stepi", "si", "nexti", "ni")
    def _stepi(self, rest: str) -> Answer:
        """stepi [N]  Execute instructions of the chosen wave"""
        return self._session.step(_number(rest, 1))

    @command("step", "s")
    def _step(self, rest: str) -> Answer:
        """step [N]  Go to its next source line"""
        return self._session.step_line(_number(rest, 1))

    @command("next", "n")
    def _next(self, rest: str) -> Answer:
        """next [N]  Like step, but over headers and calls"""
        return self._session.step_line(_number(rest, 1), over=True)

    @command("reverse-continue", "rc")
    def _reverse_continue(self, _: str) -> Answer:
        """reverse-continue  Run backwards to a breakpoint, a watched access or the start"""
        return self._session.reverse()

    @command("reverse-stepi", "rsi", "reverse-nexti", "rni")
    def _reverse_stepi(self, rest: str) -> Answer:
        """reverse-stepi [N]  Undo instructions of the chosen wave"""
        return self._session.step(-_number(rest, 1))

    @command("reverse-step", "rs")
    def _reverse_step(self, rest: str) -> Answer:
        """reverse-step [N]  Go back a source line"""
        return self._session.step_line(-_number(rest, 1))

    @command("reverse-next", "rn")
    def _reverse_next(self, rest: str) -> Answer:
        """reverse-next [N]  Likewise, over headers and calls"""
        return self._session.step_line(-_number(rest, 1), over=True)

    @command("goto")
    def _goto(self, rest: str) -> Answer:
        """goto TIME  Go to when all waves had executed so many instructions"""
        return self._session.go_to(_number(rest))

    @command("who")
    def _who(self, rest: str) -> Answer:
        """who WHAT  Go back to the instruction, wave and lane that wrote a register or memory"""
        return self._session.who(rest)

    @command("why")
    def _why(self, rest: str) -> Answer:
        """why[/N] WHAT  Show that write, and N writes that its sources came from"""
        count, expression = _option(rest)
        return self._session.why(expression, min(_number(count, WRITES_FOLLOWED), _MOST_WRITES))

    @command("check")
    def _check(self, _: str) -> Answer:
        """check  List what `rdnasim check` finds"""
        result = self._session.check()
        rows = [
            (str(n), each.kind, f"{each.pc:#x}", each.message)
            for n, each in enumerate(result.findings + result.hints, 1)
        ]
        return Display(Table((), rows, "><><") if rows else "", result.summary)

    @command("finding")
    def _finding(self, rest: str) -> Answer:
        """finding [N]  Go to one of those"""
        number, result = _number(rest, 1), self._session.check()
        if not 1 <= number <= len(found := result.findings + result.hints):
            raise InputError(f"there is no finding {number}: {result.summary}")
        return self._session.go_to(found[number - 1])

    @command("wave", "thread", "t")
    def _wave(self, rest: str) -> Answer:
        """wave N  Choose a wave of this workgroup"""
        return self._session.select(_number(rest, self._session.wave.number))

    @command("workgroup")
    def _choose_workgroup(self, rest: str) -> Answer:
        """workgroup X[,Y,Z] [wave N]  Choose another workgroup; if it is not running, go to its start"""
        group, _, wave = rest.partition(" wave ")
        return self._session.select(_number(wave, 0), _workgroup(group))

    @command("lane")
    def _lane(self, rest: str) -> Answer:
        """lane N|all  Choose the lane for which v1 stands"""
        if rest:
            self._session.lane = None if rest == "all" else _number(rest)
        return "All lanes." if self._session.lane is None else f"Lane {self._session.lane}."

    @command("print", "p")
    def _print(self, rest: str) -> str:
        """print[/FORMAT] EXPRESSION  FORMAT is x, t (binary), d (signed), u, f, or a type such as bf16"""
        (letters, expression), session = _option(rest), self._session
        value = session._value(expression)
        if not isinstance(value, Place):
            return f"{expression} = {number_text(*formatted(value, letters or 'x' * (expression.strip('$') == 'pc')))}"
        place = value.as_type(letters) if letters in TYPES else value
        numbers = places.read(session._timeline, place)
        return f"{place.name} = {number_text(*formatted(numbers, '' if letters in TYPES else letters))}"

    @command("display")
    def _display(self, rest: str) -> Answer:
        """display[/FORMAT] EXPRESSION  Print it at each stop"""
        text = self._print(rest)
        self._displays.append(rest)
        return text

    @command("undisplay")
    def _undisplay(self, _: str) -> None:
        """undisplay  Stop that"""
        self._displays.clear()

    @command("x")
    def _examine(self, rest: str) -> Answer:
        """x[/COUNT FORMAT SIZE] WHERE  Show memory from an address or an element, as in x/16f out[4] or x/8xh lds[0]"""
        (option, expression), session = _option(rest), self._session
        count, letters = re.fullmatch(r"([0-9]*)(.*)", option).groups()  # type: ignore[union-attr]
        if letters == "i":
            first = session._code.locate(int(session[f"u64({expression or 'pc'})"].flat[0]), 0)[0]
            return self._code(range(first, first + _number(count, 1)))
        start = session._value(expression)
        if not isinstance(start, Place) or start.space in REGISTER_SPACES:
            start = session._place(f"u8(mem[{expression}])").as_type("u32")
        if start.has_lanes:
            raise InputError("each lane has its own scratch, so choose a lane first")
        bits = next((bits for letter, bits in _UNITS.items() if letter in letters), None)
        type_ = letters if letters in TYPES else f"u{bits}" if bits else start.type
        if (size := TYPES[type_] * _number(count, 1)) > MOST_BYTES:
            raise InputError(f"that is {size:,} bytes, and at most {MOST_BYTES:,} are shown")
        numbers = places.read(session._timeline, replace(start, type=type_, size=size)).reshape(-1)
        numbers, base = formatted(numbers, "" if letters in TYPES else letters.strip("".join(_UNITS)))
        return views.memory_table(start.start, numbers, TYPES[type_], base)

    @command("matrix")
    def _matrix(self, rest: str) -> Answer:
        """matrix a|b|c|d [REGISTERS]  Show an operand of the next or last WMMA, or a fragment such as f16(v[0:7])"""
        role, _, registers = rest.partition(" ")
        return views.matrix_table(self._session.matrix(role, registers))

    @command("set")
    def _set(self, rest: str) -> None:
        """set WHAT = EXPRESSION  Change a register or memory"""
        target, *value = re.split(r"(?<![=!<>])=(?!=)", re.sub(r"^var(iable)? ", "", rest), maxsplit=1)
        if not value:
            raise InputError("write it as set WHAT = EXPRESSION")
        self._session[target] = self._session[value[0]]

    @command("list", "l")
    def _list(self, rest: str) -> Answer:
        """list [PLACE]  Show the source around the wave, or around a place"""
        code, here = self._session._code, self._session.wave.site.place.source
        file, line = code.line_named(rest, self._here)
        lines = code.source(file, line - _AROUND, line + _AROUND)
        if not lines:
            raise InputError(f"the text of {file} around line {line} is neither in the code object nor on disk")
        return views.source_table(lines, here.line if here and here.file == file else None)

    @command("disassemble", "disas")
    def _disassemble(self, rest: str) -> Answer:
        """disassemble [PLACE]  Likewise, the instructions"""
        middle = self._session._code.locate(rest, self._here)[0] if rest else self._here
        return self._code(range(middle - _AROUND, middle + _AROUND + 1))

    @command("where", "backtrace", "bt", "frame", "f")
    def _where(self, _: str) -> Answer:
        """where  Say where the chosen wave is"""
        return self._session.whereabouts

    @command("info", "i")
    def _info(self, rest: str) -> Answer:
        """info waves|registers|breakpoints|buffers  Or info lanes [EXPRESSION; ...], with a row for each lane"""
        word, _, rest = rest.partition(" ")
        for subject, show in self._subjects().items():
            if word and subject.startswith(word):
                return show(rest)
        raise InputError(f"there is info on {', '.join(self._subjects())}")

    def _subjects(self) -> dict[str, Callable[[str], Answer]]:
        session = self._session
        return {
            **dict.fromkeys(("waves", "threads"), lambda _: views.waves_table(session.waves, session.wave)),
            **dict.fromkeys(("breakpoints", "watchpoints"), lambda _: views.breakpoints_table(session.breakpoints)),
            **dict.fromkeys(("buffers", "args"), lambda _: views.buffers_table(session._buffers.by_name)),
            "registers": lambda names: Display(*map(self._print, names.split())) if names else session.wave,
            "lanes": self._lanes,
        }

    def _lanes(self, expressions: str) -> Answer:
        session = self._session
        active = places.active_lanes(session._timeline, session._chosen)
        columns = {each.strip(): session._evaluator.numbers(each) for each in expressions.split(";") if each.strip()}
        if odd := [name for name, numbers in columns.items() if numbers.shape[:1] != active.shape]:
            raise InputError(f"{odd[0]} has no value for each lane")
        return views.lanes_table(columns, active, "d")

    @command("help", "h")
    def _help(self, rest: str) -> Answer:
        """help [COMMAND]  Show this"""
        commands = [command_named(rest)] if rest else dict.fromkeys(COMMANDS.values())
        rows = [(*(each.action.__doc__ or "  ").split("  "), ", ".join(each.names[1:])) for each in commands]
        return Display(*(f"{usage}{f'  ({short})' * bool(short)}\n    {meaning}" for usage, meaning, short in rows))

    @command("quit", "q", "exit")
    def _quit(self, _: str) -> None:
        """quit  Leave"""
        self.has_quit = True

    @property
    def _here(self) -> int:
        return places.index_of(self._session._timeline, self._session._chosen)

    def _code(self, indices: range) -> Display:
        known = range(max(indices.start, 0), min(indices.stop, len(self._session._timeline.instructions)))
        return views.code_table(self._session._code, known, self._here)


def _option(text: str) -> tuple[str, str]:
    """What follows a command's slash, and the rest."""
    option, _, rest = text.partition(" ")
    return (option[1:], rest) if option.startswith("/") else ("", text)
