"""The host program of a lone shader. It binds empty resources, and dispatches once: `python -m ... FOLDER`."""

import pickle
import sys
from pathlib import Path

import vulkan as vk

from emu.hosts.spirv.client import Binding, Buffer, Client, Texels, Texture, bind
from emu.hosts.spirv.request import PLACES, REQUEST, Place, Request, Resource

_EXTENSIONS = ["VK_EXT_debug_utils"], ["VK_EXT_descriptor_buffer"]  # of the instance, and of the device
_DESCRIPTOR_BYTES, _SWIZZLE_MODE = 64, 116  # the second is the first of five bits


def _create(client: Client, wish: Resource, type_: int | None) -> tuple[Buffer | Texels | Texture, Place]:
    format_ = getattr(vk, f"VK_FORMAT_{wish.format or 'UNDEFINED'}")
    if wish.view_type is None:
        buffer = client.buffer(wish.size)
        return client.texels(buffer, format_) if wish.format else buffer, Place(buffer.address, wish.size)
    is_stored = type_ == vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE
    usage = vk.VK_IMAGE_USAGE_STORAGE_BIT if is_stored else vk.VK_IMAGE_USAGE_SAMPLED_BIT
    texture = client.texture(format_, wish.view_type, wish.extent, usage, layers=wish.layers)
    return texture, Place(texture.memory.address, len(texture.memory.data), _is_linear(client, texture, is_stored))


def _is_linear(client: Client, texture: Texture, is_stored: bool) -> bool:
    """The driver chooses, and only the descriptor tells."""
    image = vk.VkDescriptorImageInfo(None, texture.view, vk.VK_IMAGE_LAYOUT_GENERAL)
    type_ = vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE if is_stored else vk.VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE
    info = vk.VkDescriptorGetInfoEXT(type=type_)
    info.data.pStorageImage = vk.ffi.addressof(image)
    get, descriptor = vk.vkGetInstanceProcAddr(client.instance, "vkGetDescriptorEXT"), bytearray(_DESCRIPTOR_BYTES)
    get(client.device, info, len(descriptor), vk.ffi.from_buffer(descriptor))
    return not int.from_bytes(descriptor, "little") >> _SWIZZLE_MODE & 31


def main(folder: Path) -> None:
    request: Request = pickle.loads((folder / REQUEST).read_bytes())
    client = Client(0, *_EXTENSIONS)
    types = {index: slot.type for slot in request.slots for index in slot.resources}
    created = [_create(client, wish, types.get(index)) for index, wish in enumerate(request.resources)]
    places, sampler = [place for _, place in created], client.sampler(*request.sampler)
    (folder / PLACES).write_bytes(pickle.dumps(places))
    bindings = [
        Binding(group, number, type_, [None if index is None else created[index][0] for index in indices], sampler)
        for group, number, type_, indices in request.slots
    ]
    pipeline = client.pipeline(
        request.code,
        bindings,
        entry=request.entry,
        constants=request.constants,
        subgroup_size=request.subgroup_size,
        push_bytes=len(request.push.data),
    )
    client.name(pipeline, request.name)
    with client.commands() as commands:
        bind(commands, pipeline, request.push.filled(places))
        vk.vkCmdDispatch(commands, *request.grid)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except vk.VkError as error:
        sys.exit(f"Vulkan gives {type(error).__name__}")
