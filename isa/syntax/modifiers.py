"""The words that follow an instruction's operands, in both directions."""

from collections.abc import Iterator, Mapping

from isa import encodings as layout
from isa.addressing import DIMENSIONS
from isa.encodings import Field
from isa.instruction import Instruction, Opcode
from isa.syntax import names
from isa.syntax.expressions import Scope, integer
from isa.syntax.names import by_name
from isa.syntax.swizzle import parse_swizzle, swizzle_text
from isa.syntax.tokens import END, AssemblyError, Tokens
from isa.targets import Target

_IN_THE_OPERANDS = ("neg", "abs", "sve", "nsa", "en")
_ARRAYS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
_NUMBERS = ("offset", "offset0", "offset1", "byte_sel", "index_key", "bound_ctrl", "fi")
_WAITS = ("wait_exp", "wait_vdst", "wait_va_vdst", "wait_vm_vsrc")
_MASKS = ("dmask", "row_mask", "bank_mask")
_ALWAYS_SHOWN = (*_WAITS, "dim", "row_mask", "bank_mask")
_OUTPUT_SCALES = {("mul", 1): 0, ("div", 1): 0, ("mul", 2): 1, ("mul", 4): 2, ("div", 2): 3}
_DIMENSIONS = {number: f"SQ_RSRC_IMG_{name}" for number, (name, _, _) in enumerate(DIMENSIONS)}
_DPP_OPTIONS = ("row_mask", "bank_mask", "bound_ctrl", "fi")


def defaults(opcode: Opcode) -> dict[str, int]:
    """The modifiers that are not zero when the text leaves them out."""
    if opcode.encoding == "VOP3P":
        return {} if any(spec.type == "mix" for spec in opcode.operands) else {"op_sel_hi": 7}
    return {"format": 1} if opcode.encoding == "MTBUF" else dict(opcode.forced)


def array_bits(opcode: Opcode) -> list[int]:
    """The bit that each element of `op_sel:[...]` and its kin stands for."""
    sources = [int(spec.role[3]) for spec in opcode.operands if spec.role in ("src0", "src1", "src2")]
    if opcode.encoding == "VOP3P":
        return sources
    if not any("half" in spec.marks for spec in opcode.operands):  # two flags of a lane permutation
        return [0, 1]
    return [*sources, *([2] if opcode.operands[0].read else []), 3]


def modifier_words(instruction: Instruction, omitted: tuple[str, ...]) -> Iterator[str]:
    opcode, values, usual = instruction.opcode, instruction.modifiers, defaults(instruction.opcode)
    for name, _ in layout.modifier_fields(opcode, instruction.target):
        value = values.get(name, 0)
        required = name in opcode.modifiers and (name in _ALWAYS_SHOWN or name in opcode.forced)
        if name not in _IN_THE_OPERANDS + omitted and (required or value != usual.get(name, 0)):
            yield _text(name, value, opcode, values)
    if "dpp8" in values:
        yield f"dpp8:{_lanes_text(values['dpp8'], 8, 3)}"
    if "dpp_ctrl" in values and (control := layout.dpp_control(values["dpp_ctrl"])):
        name, argument = control
        count = len(layout.DPP_CONTROLS[name][1])
        yield name if count == 1 else f"{name}:{_lanes_text(argument, 4, 2) if name == 'quad_perm' else argument}"
    for name in _DPP_OPTIONS:
        if name in values or (name in _ALWAYS_SHOWN and "dpp_ctrl" in values):
            yield _text(name, values.get(name, 0), opcode, values)


def _text(name: str, value: int, opcode: Opcode, values: Mapping[str, int]) -> str:
    if name == "offset" and "swizzle" in opcode.traits:
        return f"offset:{swizzle_text(value)}"
    if name in _NUMBERS + _WAITS:
        return f"{name}:{value}"
    if name in _MASKS:
        return f"{name}:{value:#x}"
    if name in _ARRAYS:
        return f"{name}:[{','.join(str(value >> bit & 1) for bit in array_bits(opcode))}]"
    match name:
        case "omod":
            return next(f"{word}:{factor}" for (word, factor), code in _OUTPUT_SCALES.items() if code == value)
        case "dim":
            return f"dim:{_DIMENSIONS[value]}"
        case "scope":
            return f"scope:{names.SCOPES[value]}"
        case "th":
            return f"th:{_hints(opcode, values.get('scope', 0)).get(value, hex(value))}"
        case "format":
            return f"format:[{names.BUFFER_FORMATS[value]}]" if value in names.BUFFER_FORMATS else f"format:{value}"
    return name


def _hints(opcode: Opcode, scope: int) -> dict[int, str]:
    access = next((trait for trait in ("atomic", "store") if trait in opcode.traits), "load")
    bypassing = scope == names.SYSTEM_SCOPE and access != "atomic"
    return names.TEMPORAL_HINTS[access] | ({names.BYPASS: f"TH_{access.upper()}_BYPASS"} if bypassing else {})


def _lanes_text(value: int, count: int, width: int) -> str:
    return f"[{','.join(str(value >> width * lane & (1 << width) - 1) for lane in range(count))}]"


def parse_modifiers(tokens: Tokens, scope: Scope, opcode: Opcode, target: Target) -> dict[str, int]:
    """The rest of an instruction, by the names of `Instruction.modifiers`."""
    if tokens.next in (END, "::") and "dim" not in opcode.modifiers:
        return {}
    known = {name: field for name, field in layout.modifier_fields(opcode, target) if name in opcode.modifiers}
    if "dpp" in opcode.modifiers:
        known |= layout.DPP16_MODIFIERS | layout.DPP8_MODIFIERS
    values: dict[str, int] = {}
    hint, hint_column = "", 0
    while tokens.skip(",") or tokens.next not in (END, "::"):
        column, word = tokens.column, tokens.word
        if word.startswith("no") and word[2:] in known and known[word[2:]].width == 1:  # `noglc` says the default
            tokens.take()
            continue
        name = "omod" if word in ("mul", "div") else "dpp_ctrl" if word in layout.DPP_CONTROLS else word
        if name not in known or name in _IN_THE_OPERANDS or word in ("omod", "dpp_ctrl"):
            if word.isidentifier() and (tokens.peek() == ":" or not any(map(str.isdigit, word))):
                raise AssemblyError(f"{opcode.name} takes no `{word:.40}` on {target.name}", column)
            raise tokens.unexpected(f"no more operands of {opcode.name}")
        if name in values:
            raise AssemblyError(f"`{word}` repeats or contradicts an earlier modifier", column)
        tokens.take()
        if name == "th":
            hint, hint_column = tokens.peek().upper(), column
        value = values[name] = _parse(word, known[name], tokens, scope, opcode)
        if (value ^ defaults(opcode).get(name, 0)) & ~opcode.modifiers.get(name, -1):
            raise AssemblyError(f"{opcode.name} does not allow this `{word}`", column)
    if values.get("th") == names.BYPASS and hint != _hints(opcode, values.get("scope", 0))[names.BYPASS]:
        raise AssemblyError("SCOPE_SYS is the one scope at which this hint is called BYPASS", hint_column)
    if "dim" in known and "dim" not in values:
        raise AssemblyError(f"{opcode.name} needs a dimension, such as dim:2D", tokens.column)
    return values


def _parse(word: str, field: Field, tokens: Tokens, scope: Scope, opcode: Opcode) -> int:
    first, arguments = layout.DPP_CONTROLS.get(word, (1, range(1)))
    if (field.width == 1 and word not in _NUMBERS + _WAITS) or (word in layout.DPP_CONTROLS and len(arguments) == 1):
        return first
    tokens.expect(":")
    column = tokens.column
    if word in _ARRAYS:
        bits = array_bits(opcode)
        elements = _array(tokens, scope, range(2))
        if any(elements[len(bits) :]):
            raise AssemblyError(f"{word} has {len(bits)} elements in {opcode.name}", column)
        unused = defaults(opcode).get(word, 0) & ~sum(1 << bit for bit in bits)
        value = unused | sum(element << bit for element, bit in zip(elements, bits, strict=False))
        return value & ~4 if len(bits) > len(opcode.operands) else value  # an accumulator follows its destination
    match word:
        case "dpp8" | "quad_perm":
            count, width = (8, 3) if word == "dpp8" else (4, 2)
            lanes = _array(tokens, scope, range(count))
            if len(lanes) != count:
                raise AssemblyError(f"{word} needs {count} lanes", column)
            return sum(lane << width * index for index, lane in enumerate(lanes))
        case "mul" | "div":
            scale = _OUTPUT_SCALES.get((word, integer(tokens, scope)))
            if scale is None:
                raise AssemblyError("the output modifiers are mul:2, mul:4 and div:2", column)
            return scale
        case "dim":
            known = by_name(_DIMENSIONS)
            return tokens.choice(known | {name[12:]: n for name, n in known.items()}, "a dimension such as 2D")
        case "scope" if not tokens.next[:1].isdigit():
            return tokens.choice(by_name(names.SCOPES), f"one of {', '.join(names.SCOPES.values())}")
        case "th":
            known = by_name(_hints(opcode, 0)) | by_name(_hints(opcode, names.SYSTEM_SCOPE))
            known |= {"TH_DEFAULT": 0} | ({"TH_ATOMIC_RT_RETURN": 1} if "atomic" in opcode.traits else {})
            known = {name: value for name, value in known.items() if value in field.values}
            return tokens.choice(known, f"one of {', '.join(known)}")
        case "format" if tokens.skip("["):
            return _buffer_format(tokens)
        case "offset" if "swizzle" in opcode.traits and tokens.skip("swizzle"):
            return parse_swizzle(tokens, scope)
    if word in layout.DPP_CONTROLS:
        return first + arguments.index(integer(tokens, scope, arguments))
    return integer(tokens, scope, field.values)


def _array(tokens: Tokens, scope: Scope, allowed: range) -> list[int]:
    tokens.expect("[")
    elements = [integer(tokens, scope, allowed)]
    while tokens.skip(","):
        elements.append(integer(tokens, scope, allowed))
    tokens.expect("]")
    return elements


def _buffer_format(tokens: Tokens) -> int:
    """`BUF_FMT_32_FLOAT]`, or the older `BUF_DATA_FORMAT_32, BUF_NUM_FORMAT_FLOAT]`."""
    column, parts = tokens.column, {"BUF_DATA_FORMAT_": "8", "BUF_NUM_FORMAT_": "UNORM"}
    name = tokens.next.upper()
    if name.startswith(tuple(parts)):
        while prefix := next((prefix for prefix in parts if tokens.next.upper().startswith(prefix)), None):
            parts[prefix] = tokens.take().upper().removeprefix(prefix)
            tokens.skip(",")
        name = "_".join(("BUF_FMT", *parts.values()))
    else:
        tokens.take()
    tokens.expect("]")
    if name not in by_name(names.BUFFER_FORMATS):
        raise AssemblyError(f"there is no buffer format {name:.60}", column)
    return by_name(names.BUFFER_FORMATS)[name]
