"""What a SPIR-V module asks of its host program. The numbers are those of the SPIR-V specification."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from _rdnasim.errors import InputError, some_of
from isa.loader import SPIRV_MAGIC

MAX_DESCRIPTORS = 1 << 10

_HEADER_WORDS, _LISTS_ALL_VARIABLES = 5, 0x10400  # the second is a version
_COMPUTE_MODEL, _WORKGROUP_SIZE, _LOCAL_SIZE_ID = 5, 25, 38
_UNIFORM, _PUSH_CONSTANT = 2, 9  # storage classes
_SPEC_ID, _BUFFER_BLOCK, _ARRAY_STRIDE, _MATRIX_STRIDE, _BUILT_IN = 1, 3, 6, 7, 11  # decorations
_BINDING, _DESCRIPTOR_SET, _OFFSET = 33, 34, 35
_TEXEL_BUFFER, _NOT_SAMPLED = 5, 2
_MAX_SCALARS = 1 << 14  # of a block that is filled member by member


class _Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    BOOL = 20
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    SAMPLED_IMAGE = 27
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    CONSTANT = 43
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


class DescriptorType(IntEnum):
    """As Vulkan numbers them."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7


class Scalar(NamedTuple):
    name: str
    offset: int
    dtype: np.dtype[Any] | None  # None for a device address


class ImageType(NamedTuple):
    dimensions: int  # a Dim
    is_array: bool
    kind: str  # of what the shader gets: "f", "i" or "u"
    format: int  # an Image Format, or 0


class Descriptor(NamedTuple):
    name: str
    group: int  # the descriptor set
    number: int
    length: int  # of an array of them
    type: DescriptorType
    image: ImageType | None = None
    scalars: tuple[Scalar, ...] = ()  # of a uniform buffer


class Constant(NamedTuple):
    number: int
    name: str
    dtype: np.dtype[Any]


class Interface(NamedTuple):
    entry: str
    descriptors: list[Descriptor]  # by set and binding
    push_constants: tuple[Scalar, ...]
    constants: list[Constant]
    block_constants: list[int | None]  # the one that sets each side of a workgroup


def read_interface(code: bytes, entry: str | None) -> Interface:
    if len(code) < 4 * _HEADER_WORDS or len(code) % 4 or not code.startswith(SPIRV_MAGIC):
        raise InputError("this is not a SPIR-V module, or it is cut short")
    try:
        return _Module(np.frombuffer(code, "<u4").tolist()).interface(entry)
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, RecursionError) as error:
        raise InputError("its SPIR-V is damaged; spirv-val may say where") from error


def _instructions(words: list[int]) -> Iterator[tuple[int, list[int]]]:
    index = _HEADER_WORDS
    while index < len(words):
        length, opcode = divmod(words[index], 1 << 16)
        if not 0 < length <= len(words) - index:
            raise ValueError
        yield opcode, words[index + 1 : index + length]
        index += length


def _string(words: list[int]) -> tuple[str, list[int]]:
    """And the words after it."""
    text = np.array(words, "<u4").tobytes().partition(b"\0")[0]
    return text.decode(errors="replace"), words[len(text) // 4 + 1 :]


class _Module:
    def __init__(self, words: list[int]) -> None:
        self._version = words[1]
        self._names: dict[int | tuple[int, int], str] = {}  # by id, or by id and member
        self._decorations: defaultdict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        self._definitions: dict[int, tuple[int, list[int]]] = {}  # by id: the opcode, and the other operands
        self._entries: dict[str, tuple[int, list[int]]] = {}  # by name: the function, and its variables
        self._size_ids: dict[int, list[int]] = {}  # by function
        is_global = True
        for opcode, operands in _instructions(words):
            if is_global := is_global and opcode != _Op.FUNCTION:
                self._note(opcode, operands)
        if is_global:
            raise InputError("its SPIR-V has no code: it may be cut short")

    def _note(self, opcode: int, operands: list[int]) -> None:
        match opcode, *operands:
            case _Op.NAME, id_, *text:
                self._names[id_] = _string(text)[0]
            case _Op.MEMBER_NAME, id_, member, *text:
                self._names[id_, member] = _string(text)[0]
            case _Op.DECORATE, id_, decoration, *values:
                self._decorations[id_][decoration] = (*values, 0)[0]
            case _Op.MEMBER_DECORATE, id_, member, decoration, *values:
                self._decorations[id_, member][decoration] = (*values, 0)[0]
            case _Op.ENTRY_POINT, model, function, *rest if model == _COMPUTE_MODEL:
                name, variables = _string(rest)
                self._entries[name] = function, variables
            case _Op.EXECUTION_MODE_ID, function, mode, *ids if mode == _LOCAL_SIZE_ID:
                self._size_ids[function] = ids
            case _, id_, *rest if _Op.BOOL <= opcode <= _Op.POINTER:
                self._definitions[id_] = opcode, rest
            case _, type_, id_, *rest if _Op.CONSTANT <= opcode <= _Op.SPEC_CONSTANT_OP or opcode == _Op.VARIABLE:
                self._definitions[id_] = opcode, [type_, *rest]

    def interface(self, entry: str | None) -> Interface:
        if not self._entries:
            raise InputError("it has no compute shader, and the emulated card only computes")
        if entry not in self._entries and (entry or len(self._entries) > 1):
            raise InputError(f"name one of its entry points with --kernel: {some_of(list(self._entries))}")
        entry = entry or next(iter(self._entries))
        function, listed = self._entries[entry]
        descriptors: dict[tuple[int, int], Descriptor] = {}  # several variables may share one
        push_constants: tuple[Scalar, ...] = ()
        is_listed_only = len(self._entries) > 1 and self._version >= _LISTS_ALL_VARIABLES
        for id_, (opcode, operands) in self._definitions.items():
            if opcode != _Op.VARIABLE or (is_listed_only and id_ not in listed):
                continue
            storage, type_ = self._definitions[operands[0]][1]
            if storage == _PUSH_CONSTANT:
                push_constants = self._block(type_)
            elif _BINDING in self._decorations[id_]:
                found = self._descriptor(id_, storage, type_)
                descriptors.setdefault((found.group, found.number), found)
        if sum(each.length for each in descriptors.values()) > MAX_DESCRIPTORS:
            raise InputError(f"it has more than {MAX_DESCRIPTORS:,} descriptors; `rdnasim exec` can run its program")
        ordered = [descriptors[place] for place in sorted(descriptors)]
        return Interface(entry, ordered, push_constants, self._constants(), self._block_constants(function))

    def _constants(self) -> list[Constant]:
        return [
            Constant(found[_SPEC_ID], self._names.get(id_, ""), self._dtype(operands[0]))
            for id_, (_, operands) in self._definitions.items()
            if _SPEC_ID in (found := self._decorations[id_])
        ]

    def _block_constants(self, function: int) -> list[int | None]:
        ids = self._size_ids.get(function, [0, 0, 0])
        for id_, (_, operands) in self._definitions.items():
            if self._decorations[id_].get(_BUILT_IN) == _WORKGROUP_SIZE:
                ids = operands[1:]
        x, y, z = (self._decorations[id_].get(_SPEC_ID) for id_ in ids)
        return [x, y, z]

    def _descriptor(self, variable: int, storage: int, type_: int) -> Descriptor:
        (opcode, operands), length, decorations = self._definitions[type_], 1, self._decorations[variable]
        name = self._names.get(variable) or self._names.get(type_) or f"binding {decorations[_BINDING]}"
        if opcode == _Op.RUNTIME_ARRAY:
            raise InputError(f"{name} is an array of descriptors with no size; `rdnasim exec` can run its program")
        if opcode == _Op.ARRAY:
            type_, length = operands[0], self._number(operands[1])
            opcode, operands = self._definitions[type_]
        place = name, decorations.get(_DESCRIPTOR_SET, 0), decorations[_BINDING], length
        if opcode == _Op.STRUCT and storage == _UNIFORM and _BUFFER_BLOCK not in self._decorations[type_]:
            return Descriptor(*place, DescriptorType.UNIFORM_BUFFER, scalars=self._block(type_))
        if opcode == _Op.STRUCT:
            return Descriptor(*place, DescriptorType.STORAGE_BUFFER)
        if opcode == _Op.SAMPLER:
            return Descriptor(*place, DescriptorType.SAMPLER)
        image = self._definitions[operands[0]][1] if opcode == _Op.SAMPLED_IMAGE else operands
        sampled_type, dimensions, _, is_array, is_multisampled, use, format_, *_ = image
        if is_multisampled:
            raise InputError(f"{name} is a multisampled image, and those are not executed")
        if dimensions == _TEXEL_BUFFER:
            kind = DescriptorType(DescriptorType.UNIFORM_TEXEL_BUFFER + (use == _NOT_SAMPLED))
        elif opcode == _Op.SAMPLED_IMAGE:
            kind = DescriptorType.COMBINED_IMAGE_SAMPLER
        else:
            kind = DescriptorType(DescriptorType.SAMPLED_IMAGE + (use == _NOT_SAMPLED))
        return Descriptor(*place, kind, ImageType(dimensions, bool(is_array), self._dtype(sampled_type).kind, format_))

    def _number(self, id_: int) -> int:
        opcode, operands = self._definitions[id_]
        if opcode not in (_Op.CONSTANT, _Op.SPEC_CONSTANT):
            raise InputError("the length of an array in its interface is computed; `rdnasim exec` can run its program")
        return operands[1]

    def _dtype(self, type_: int) -> np.dtype[Any]:
        opcode, operands = self._definitions[type_]
        if opcode == _Op.BOOL:
            return np.dtype(bool)
        return np.dtype(f"{'f' if opcode == _Op.FLOAT else 'ui'[operands[1]]}{operands[0] // 8}")

    def _block(self, type_: int) -> tuple[Scalar, ...]:
        return tuple(scalar for scalar, _ in zip(self._scalars(type_, "", 0, 0), range(_MAX_SCALARS), strict=False))

    def _scalars(self, type_: int, name: str, offset: int, matrix_stride: int) -> Iterator[Scalar]:
        """In the order of their declaration."""
        opcode, operands = self._definitions[type_]
        if opcode == _Op.STRUCT:
            for index, member in enumerate(operands):
                layout, own = self._decorations[type_, index], self._names.get((type_, index)) or f"member {index}"
                path = f"{name}.{own}" if name else own
                yield from self._scalars(member, path, offset + layout[_OFFSET], layout.get(_MATRIX_STRIDE, 0))
        elif opcode in (_Op.ARRAY, _Op.MATRIX, _Op.VECTOR):
            element, length = operands
            if opcode == _Op.ARRAY:
                length, stride = self._number(length), self._decorations[type_][_ARRAY_STRIDE]
            else:
                stride = matrix_stride if opcode == _Op.MATRIX else self._dtype(element).itemsize
            for index in range(min(length, _MAX_SCALARS)):
                yield from self._scalars(element, f"{name}[{index}]", offset + index * stride, matrix_stride)
        else:
            yield Scalar(name, offset, None if opcode == _Op.POINTER else self._dtype(type_))
