"""Triton wants a compiler of every back end. This one claims no target, so that AMD's own compiles for our driver."""

from typing import NoReturn

from triton.backends import compiler


class NoCompiler(compiler.BaseBackend):  # type: ignore[misc]
    @staticmethod
    def supports_target(target: object) -> bool:
        return False

    def _never_asked(self, *_: object) -> NoReturn:
        raise NotImplementedError

    hash = parse_options = add_stages = load_dialects = get_module_map = _never_asked
