"""What passes between the three processes that set a shader up, as files in one folder."""

from collections.abc import Sequence
from typing import NamedTuple

FOLDER_VARIABLE = "RDNASIM_SHADER_FOLDER"
REQUEST, PLACES, LAUNCH, PROBLEMS = "request.pickle", "places.pickle", "shader.launch", "problems.txt"


class Resource(NamedTuple):
    """A buffer, a buffer of texels if it has a format, or an image if it has a type of view too."""

    size: int
    format: str = ""  # a VkFormat's name, without the prefix
    view_type: int | None = None
    extent: tuple[int, ...] = ()  # the width first
    layers: int = 1


class Place(NamedTuple):
    """Where the driver has put a resource."""

    address: int
    size: int
    is_linear: bool = True


class Slot(NamedTuple):
    group: int
    number: int
    type: int  # a VkDescriptorType
    resources: Sequence[int | None]  # the index of each element's; None for a sampler alone


class Block(NamedTuple):
    """Push constants, or what a uniform buffer holds."""

    data: bytes
    pointers: dict[int, int]  # by offset: the index of the resource whose address goes there

    def filled(self, places: Sequence[Place]) -> bytes:
        data = bytearray(self.data)
        for offset, index in self.pointers.items():
            data[offset : offset + 8] = places[index].address.to_bytes(8, "little")
        return bytes(data)


class Request(NamedTuple):
    code: bytes
    entry: str
    name: str
    gpu: str
    resources: list[Resource]
    slots: list[Slot]
    push: Block
    constants: dict[int, bytes]
    sampler: tuple[int, int]  # a VkFilter and a VkSamplerAddressMode
    subgroup_size: int | None
    grid: tuple[int, int, int]
