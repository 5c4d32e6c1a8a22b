"""A small Vulkan program's plumbing: a device, its resources and compute pipelines. All last until the process ends."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import vulkan as vk
from numpy.typing import NDArray

Handle = Any  # of a Vulkan object

_HOST_MEMORY = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_EVERY_BUFFER_USE = 0x13F | vk.lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
_COMPUTE, _BIND_POINT = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE
_PUSH_BYTES = 128


class Buffer(NamedTuple):
    handle: Handle
    address: int
    data: NDArray[np.uint8]  # mapped


class Texels(NamedTuple):
    view: Handle  # of a buffer


class Texture(NamedTuple):
    handle: Handle
    view: Handle  # of all its levels and layers
    memory: Buffer  # over the same bytes


class Binding(NamedTuple):
    group: int  # the descriptor set
    number: int
    type: int  # a VkDescriptorType
    resources: Sequence[Buffer | Texels | Texture | None]  # one for each element; None for a sampler alone
    sampler: Handle = None


class Pipeline(NamedTuple):
    handle: Handle
    layout: Handle
    sets: list[Handle]


class Client:
    """The first device, with every core feature that it has, and one queue of this family."""

    def __init__(self, family: int = 0, extensions: Sequence[str] = (), device_extensions: Sequence[str] = ()) -> None:
        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
        wishes = vk.VkInstanceCreateInfo(pApplicationInfo=application, ppEnabledExtensionNames=list(extensions) or None)
        self.instance = vk.vkCreateInstance(wishes, None)
        self.physical = vk.vkEnumeratePhysicalDevices(self.instance)[0]
        chain = [vk.VkPhysicalDeviceVulkan13Features()]
        for next_ in (vk.VkPhysicalDeviceVulkan12Features, vk.VkPhysicalDeviceVulkan11Features):
            chain.append(next_(pNext=chain[-1]))
        features = vk.VkPhysicalDeviceFeatures2(pNext=chain[-1])
        vk.vkGetPhysicalDeviceFeatures2(self.physical, features)
        # Robust access changes the code, and programs seldom ask for it.
        features.features.robustBufferAccess = chain[0].robustImageAccess = False
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=features, pQueueCreateInfos=[queue], ppEnabledExtensionNames=list(device_extensions) or None
        )
        self.device = vk.vkCreateDevice(self.physical, info, None)
        self.queue = vk.vkGetDeviceQueue(self.device, family, 0)
        self.pool = self.create("CommandPool", queueFamilyIndex=family)

    def create(self, kind: str, **fields: object) -> Handle:
        """vkCreateKind, from the fields of its VkKindCreateInfo."""
        return getattr(vk, f"vkCreate{kind}")(self.device, getattr(vk, f"Vk{kind}CreateInfo")(**fields), None)

    def _allocate(self, size: int) -> tuple[Handle, Buffer]:
        handle = self.create("Buffer", size=size, usage=_EVERY_BUFFER_USE)
        needs = vk.vkGetBufferMemoryRequirements(self.device, handle)
        properties = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        flags = [properties.memoryTypes[n].propertyFlags for n in range(properties.memoryTypeCount)]
        index = next(n for n, each in enumerate(flags) if each & _HOST_MEMORY == _HOST_MEMORY)
        addressable = vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        info = vk.VkMemoryAllocateInfo(pNext=addressable, allocationSize=needs.size, memoryTypeIndex=index)
        memory = vk.vkAllocateMemory(self.device, info, None)
        vk.vkBindBufferMemory(self.device, handle, memory, 0)
        request = vk.VkBufferDeviceAddressInfo(buffer=handle)
        address = vk.lib.vkGetBufferDeviceAddress(self.device, vk.ffi.addressof(request))  # the wrapper drops it
        return memory, Buffer(handle, address, np.frombuffer(vk.vkMapMemory(self.device, memory, 0, size, 0), np.uint8))

    def buffer(self, size: int) -> Buffer:
        return self._allocate(size)[1]

    def texels(self, buffer: Buffer, format_: int) -> Texels:
        return Texels(self.create("BufferView", buffer=buffer.handle, format=format_, range=len(buffer.data)))

    def texture(
        self, format_: int, view_type: int, extent: Sequence[int], usage: int, levels: int = 1, layers: int = 1
    ) -> Texture:
        """`extent` is a width, and then a height and a depth if it has them."""
        size = vk.VkExtent3D(*(*extent, 1, 1)[:3])
        shape = {"imageType": len(extent) - 1, "extent": size, "mipLevels": levels, "arrayLayers": layers}
        handle = self.create("Image", format=format_, samples=1, usage=usage, **shape)
        memory, buffer = self._allocate(vk.vkGetImageMemoryRequirements(self.device, handle).size)
        vk.vkBindImageMemory(self.device, handle, memory, 0)
        whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, 0, layers)
        view = self.create("ImageView", image=handle, viewType=view_type, format=format_, subresourceRange=whole)
        return Texture(handle, view, buffer)

    def sampler(self, filter_: int, address_mode: int, **more: object) -> Handle:
        modes = {f"addressMode{axis}": address_mode for axis in "UVW"}
        filters = dict.fromkeys(("magFilter", "minFilter", "mipmapMode"), filter_)
        return self.create("Sampler", **({"maxLod": vk.VK_LOD_CLAMP_NONE} | modes | filters | more))

    def pipeline(
        self,
        code: bytes,
        bindings: Sequence[Binding],
        *,
        entry: str = "main",
        constants: Mapping[int, bytes] | None = None,
        subgroup_size: int | None = None,
        push_bytes: int = _PUSH_BYTES,
    ) -> Pipeline:
        """With its descriptor sets filled in."""
        groups = range(max((binding.group + 1 for binding in bindings), default=0))
        layouts = [self._set_layout([each for each in bindings if each.group == group]) for group in groups]
        ranges = [vk.VkPushConstantRange(_COMPUTE, 0, max(push_bytes, _PUSH_BYTES))]
        layout = self.create("PipelineLayout", pSetLayouts=layouts or None, pPushConstantRanges=ranges)
        data, entries = b"", []
        for number, value in (constants or {}).items():
            entries.append(vk.VkSpecializationMapEntry(number, len(data), len(value)))
            data += value
        values = vk.VkSpecializationInfo(
            pMapEntries=entries or None, dataSize=len(data), pData=vk.ffi.from_buffer(data)
        )
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=subgroup_size)
        module = self.create("ShaderModule", codeSize=len(code), pCode=code)
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=size if subgroup_size else None,
            stage=_COMPUTE,
            module=module,
            pName=entry,
            pSpecializationInfo=values,
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        handle = vk.vkCreateComputePipelines(self.device, None, 1, [info], None)[0]
        return Pipeline(handle, layout, self._sets(layouts, bindings) if bindings else [])

    def name(self, pipeline: Pipeline, name: str) -> None:
        """This needs VK_EXT_debug_utils."""
        handle = int(vk.ffi.cast("uintptr_t", pipeline.handle))
        info = vk.VkDebugUtilsObjectNameInfoEXT(
            objectType=vk.VK_OBJECT_TYPE_PIPELINE, objectHandle=handle, pObjectName=name
        )
        vk.vkGetInstanceProcAddr(self.instance, "vkSetDebugUtilsObjectNameEXT")(self.device, info)

    def _set_layout(self, bindings: Sequence[Binding]) -> Handle:
        slots = [
            vk.VkDescriptorSetLayoutBinding(each.number, each.type, len(each.resources), _COMPUTE) for each in bindings
        ]
        return self.create("DescriptorSetLayout", pBindings=slots or None)

    def _sets(self, layouts: list[Handle], bindings: Sequence[Binding]) -> list[Handle]:
        sizes = [vk.VkDescriptorPoolSize(each.type, len(each.resources)) for each in bindings]
        pool = self.create("DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        sets = vk.vkAllocateDescriptorSets(self.device, info)
        for each in bindings:
            for index, resource in enumerate(each.resources):
                if isinstance(resource, Buffer):
                    content = {"pBufferInfo": [vk.VkDescriptorBufferInfo(resource.handle, 0, len(resource.data))]}
                elif isinstance(resource, Texels):
                    content = {"pTexelBufferView": [resource.view]}
                else:
                    view = resource and resource.view
                    content = {"pImageInfo": [vk.VkDescriptorImageInfo(each.sampler, view, vk.VK_IMAGE_LAYOUT_GENERAL)]}
                place = {"dstSet": sets[each.group], "dstBinding": each.number, "dstArrayElement": index}
                write = vk.VkWriteDescriptorSet(descriptorCount=1, descriptorType=each.type, **place, **content)
                vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)
        return list(sets)

    @contextmanager
    def commands(self, *, wait: bool = True, fence: Handle = None, **submit: object) -> Iterator[Handle]:
        """A command buffer, which is submitted at the end of the block. `submit` has more fields of VkSubmitInfo."""
        info = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        yield commands
        vk.vkEndCommandBuffer(commands)
        vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands], **submit)], fence)
        if wait:
            vk.vkQueueWaitIdle(self.queue)


def bind(commands: Handle, pipeline: Pipeline, push: bytes = b"") -> None:
    vk.vkCmdBindPipeline(commands, _BIND_POINT, pipeline.handle)
    if pipeline.sets:
        vk.vkCmdBindDescriptorSets(
            commands, _BIND_POINT, pipeline.layout, 0, len(pipeline.sets), pipeline.sets, 0, None
        )
    if push:
        vk.vkCmdPushConstants(commands, pipeline.layout, _COMPUTE, 0, len(push), vk.ffi.from_buffer(push))
