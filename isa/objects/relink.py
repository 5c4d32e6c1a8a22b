"""An unlinked object as a linked one, which other tools and a card's loader can read."""

from collections.abc import Sequence

from isa.objects import elf
from isa.objects.elf import Elf, Section
from isa.objects.line_table import with_files
from isa.objects.linker import Image
from isa.objects.writer import FIRST_ADDRESS, code_object_file
from isa.targets import Target


def linked(data: bytes, target: Target, sources: Sequence[tuple[str, str]] = ()) -> bytes:
    """The code becomes `.text`, and all else that is loaded `.rodata`. Metadata is kept.

    So is debug information. `sources` are a name and a text for each file of its line table, if that has no texts.
    """
    file = Elf(data)
    image = Image(file, FIRST_ADDRESS)
    memory = bytes(image.memory).ljust(image.size, b"\0")
    is_code = {index: bool(file.sections[index].flags & elf.EXECUTE) for index in image.addresses}
    ends = (image.addresses[index] + file.sections[index].size for index in is_code if is_code[index])
    code_end = max(ends, default=FIRST_ADDRESS)
    data_start = min((at for index, at in image.addresses.items() if not is_code[index]), default=code_end)
    has_data = bool(image.pointers) or not all(is_code.values())  # more than an offset table that nothing uses
    code, rest = memory[FIRST_ADDRESS:code_end], memory[data_start:] if has_data else b""
    sections = [
        Section(".text", elf.PROGBITS, elf.ALLOC | elf.EXECUTE, FIRST_ADDRESS, len(code), code, alignment=256),
        Section(".rodata", elf.PROGBITS, elf.ALLOC, data_start, len(rest), rest),
    ]
    symbols = [
        symbol._replace(section=1 if is_code[symbol.section] else 2, value=address)
        for symbol in file.symbols()
        if symbol.name and symbol.type <= elf.FUNCTION and (address := image.address(symbol)) is not None
    ]
    debug = {
        part.name: image.unloaded_section(n) for n, part in enumerate(file.sections) if part.name.startswith(".debug_")
    }
    if sources:
        debug[".debug_line"] = with_files(debug[".debug_line"], sources)
    return code_object_file(
        target,
        sections,
        symbols,
        pointers={place: int.from_bytes(memory[place : place + 8], "little") for place in image.pointers},
        metadata=next(file.metadata_notes(), b""),
        version=data[elf.ABI_VERSION_AT] + elf.FIRST_VERSION,
        unloaded=debug,
    )
