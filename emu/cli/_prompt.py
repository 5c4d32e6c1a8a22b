"""The debugger's prompt on a terminal, with history and completion."""

from collections.abc import Iterator
from contextlib import suppress

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import DynamicCompleter, WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from emu.tools.debug.commands import Interpreter


def typed_lines(interpreter: Interpreter) -> Iterator[str]:
    """Up to Ctrl-D. An empty line moves on as the line before did."""

    def completer() -> WordCompleter:
        is_first = " " not in prompt.default_buffer.document.text_before_cursor.lstrip()
        return WordCompleter(interpreter.words(is_first), WORD=is_first)

    prompt: PromptSession[str] = PromptSession(
        "(rdnasim) ", history=_history(), completer=DynamicCompleter(completer), complete_while_typing=False
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield prompt.prompt().strip() or interpreter.last_move


def _history() -> History:
    try:
        file = user_state_path("rdnasim", ensure_exists=True) / "debug_history"
        file.touch()
    except OSError:  # a home that cannot be written
        return InMemoryHistory()
    return FileHistory(file)
