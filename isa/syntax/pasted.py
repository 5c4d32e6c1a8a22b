"""Listings that other tools print: `llvm-objdump -d`, RADV's and Radeon GPU Analyzer's."""

import re
from dataclasses import dataclass, field

BRANCH_LABEL = re.compile(r"L[0-9]+|BB[1-9][0-9]*|label_[0-9A-F]+")  # one for each tool

_ADDRESS = re.compile(r"// ([0-9A-F]{12}):")
_WORDS = re.compile(r"(?:// [0-9A-F]{12}:|;)((?: [0-9a-fA-F]{8})+)\s*$")

_OBJDUMP_SECTION = re.compile(r"\s*Disassembly of section (\S+):\s*")
_OBJDUMP_SYMBOL = re.compile(r"\s*(?:[0-9a-f]{8,16} )?<(.+)>:\s*")
_OBJDUMP_BANNER = re.compile(r".*:\s+file format \S+\s*")

_RADV_REPEAT = re.compile(r"\s*\(then repeated ([0-9]{1,5}) times\)\s*")
_RADV_DATA = re.compile(r"\[[0-9]{6}\]( [0-9a-f]{8})+\s*")

_RGA_START = re.compile(r"^[ \t]*asic\(GFX([0-9]{2})\w*\)", re.MULTILINE)
_RGA_SETTING = re.compile(r"\s*(?:shader \w+|end|(\w+)\((\w*)\))\s*")


@dataclass(frozen=True, slots=True)
class Listing:
    statements: list[str]  # as the assembler reads them, one for each line
    wave_size: int | None = None
    encodings: dict[int, str] = field(default_factory=dict)  # by line: what to assemble if its syntax is not LLVM's


def read_listing(text: str, lines: list[str], statements: list[str]) -> Listing | None:
    """`statements` are the lines without their comments."""
    if "asic(" in text and (start := _RGA_START.search(text)):
        return _from_rga(lines, statements, start[1])
    if ("BB0:" in text or "(then repeated" in text or "(invalid instr" in text) and any(map(_is_radvs, lines)):
        return Listing(_from_radv(lines, statements))
    has_symbols = ">:" in text and any(map(_OBJDUMP_SYMBOL.fullmatch, (line for line in statements if ">:" in line)))
    return Listing(_from_objdump(lines, statements)) if has_symbols or _ADDRESS.search(text) else None


def _as_data(line: str, repeats: int = 1) -> str | None:
    """The encoding in a line's comment."""
    words = _WORDS.search(line)
    return words and f".long {', '.join([f'0x{word}' for word in words[1].split()] * repeats)}"


def _is_radvs(line: str) -> bool:
    return "  ; " in line and bool(_WORDS.search(line))


def _from_radv(lines: list[str], statements: list[str]) -> list[str]:
    kept = []
    for before, line, statement in zip(["", *lines], lines, statements, strict=False):
        if repeat := _RADV_REPEAT.fullmatch(statement):
            statement = _as_data(before, int(repeat[1])) or statement
        elif statement.strip() == "(invalid instruction)":
            statement = _as_data(line) or statement
        kept.append("" if _RADV_DATA.fullmatch(statement) else statement)
    return kept


def _from_rga(lines: list[str], statements: list[str], generation: str) -> Listing:
    matches = list(map(_RGA_SETTING.fullmatch, statements))
    settings = {match[1]: match[2] for match in matches if match}
    target = f'.amdgcn_target "amdgcn-amd-amdhsa--gfx{generation}-generic"'
    kept = [target * (match[1] == "asic") if match else text for match, text in zip(matches, statements, strict=True)]
    encodings = {number: data for number, data in enumerate(map(_as_data, lines), start=1) if data}
    return Listing(kept, {"32": 32, "64": 64}.get(settings.get("wave_size", "")), encodings)


def _from_objdump(lines: list[str], statements: list[str]) -> list[str]:
    """Keep the code only: even with `-D`, a kernel descriptor is printed without its count of user SGPRs."""
    kept: list[str] = []
    in_code = not any(map(_OBJDUMP_SECTION.fullmatch, statements))  # tables of sections or symbols may come first
    start, after_gap = None, False
    for line, statement in zip(lines, statements, strict=True):
        word = statement.strip()
        if section := _OBJDUMP_SECTION.fullmatch(statement):
            in_code, statement = section[1].startswith(".text"), ""
        elif not in_code or ("file format" in word and _OBJDUMP_BANNER.fullmatch(word)):
            statement = ""
        elif word == "...":  # stands for zeros, up to the next address
            after_gap, statement = True, ""
        else:
            symbol = _OBJDUMP_SYMBOL.fullmatch(statement) if word.endswith(">:") else None
            place = re.match("[0-9a-f]{8,16} ", word) if symbol else _ADDRESS.search(line)
            statement = f'"{symbol[1]}":' if symbol else statement
            if place:
                address = int(place[0] if symbol else place[1], 16)
                start = address if start is None else start
                if after_gap:
                    kept[-1], after_gap = f".org {address - start}", False
        kept.append(statement)
    return kept
