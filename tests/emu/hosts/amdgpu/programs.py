"""Vulkan programs for whichever device is listed first: `python programs.py RESULTS.npz FAMILY NAME...`.

Each gives arrays, which the tests compare with NumPy's or with lavapipe's.
"""

import struct
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np
import vulkan as vk

from emu.hosts.spirv.client import Binding, Client, bind

STORAGE, IMAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE
SAMPLED, UNIFORM = vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
GENERAL, EVERY_STAGE = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
COLOUR, COPIES = vk.VK_IMAGE_ASPECT_COLOR_BIT, vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"
ADD = f"""{WORDS} layout(push_constant) uniform P {{ uint amount; }};
    void main() {{ words[gl_GlobalInvocationID.x] += amount; }}"""


@cache
def spirv(text, stage="comp"):
    header = (
        "#version 460\n#extension GL_EXT_buffer_reference : enable\n#extension GL_KHR_shader_subgroup_basic : enable\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        command = ["glslangValidator", "--quiet", "--target-env", "vulkan1.2", "--stdin", "-S", stage, "-o", "a.spv"]
        size = "layout(local_size_x = 64) in;\n" * (stage == "comp" and "local_size" not in text)
        subprocess.run(command, input=header + size + text, text=True, cwd=folder, check=True)
        return Path(folder, "a.spv").read_bytes()


def holding(client, values):
    buffer = client.buffer(values.nbytes)
    buffer.data[:] = values.reshape(-1).view(np.uint8)
    return buffer


def words(buffer):
    return buffer.data.view(np.uint32).copy()


def barrier(commands, textures=()):
    """It also takes new images to the general layout."""
    access = {"srcAccessMask": vk.VK_ACCESS_MEMORY_WRITE_BIT, "dstAccessMask": 3 * vk.VK_ACCESS_MEMORY_READ_BIT}
    whole = vk.VkImageSubresourceRange(COLOUR, 0, 2**32 - 1, 0, 2**32 - 1)
    changes = [
        vk.VkImageMemoryBarrier(image=each.handle, newLayout=GENERAL, subresourceRange=whole) for each in textures
    ]
    memory = [vk.VkMemoryBarrier(**access)]
    vk.vkCmdPipelineBarrier(commands, EVERY_STAGE, EVERY_STAGE, 0, 1, memory, 0, None, len(changes), changes or None)


def dispatch(client, text, resources, groups=1, push=b"", **options):
    """Each resource is a descriptor's type, a buffer or a texture, and perhaps a sampler."""
    bindings = [Binding(0, number, type_, [what], *rest) for number, (type_, what, *rest) in enumerate(resources)]
    pipeline = client.pipeline(spirv(text), bindings, **options)
    with client.commands() as commands:
        bind(commands, pipeline, push)
        vk.vkCmdDispatch(commands, groups, 1, 1)
        barrier(commands)


def adder(client, buffer):
    return client.pipeline(spirv(ADD), [Binding(0, 0, STORAGE, [buffer])])


def add(commands, pipeline, amount, groups=1):
    bind(commands, pipeline, struct.pack("I", amount))
    vk.vkCmdDispatch(commands, groups, 1, 1)


def listing(client):
    devices = vk.vkEnumeratePhysicalDevices(client.instance)
    return {"names": np.array([vk.vkGetPhysicalDeviceProperties(device).deviceName for device in devices])}


def shaders(client):
    """A uniform buffer, a device address, a specialization, a table of constants, LDS, scratch and wave ids."""
    text = f"""{WORDS}
        layout(local_size_x = 128) in;
        layout(binding = 1) uniform U {{ uint step; }};
        layout(buffer_reference) buffer Far {{ uint values[]; }};
        layout(push_constant) uniform P {{ Far far; }};
        layout(constant_id = 3) const uint SCALE = 1;
        const uint SQUARES[40] = {{ {", ".join(str(n * n + 77777) for n in range(40))} }};
        shared uint row[128];
        void main() {{
            uint i = gl_GlobalInvocationID.x, stack[300];
            for (uint n = 0; n < 300; n++) stack[n * step % 300] = n + i;
            row[i % 128] = far.values[i];
            barrier();
            uint parts[] = {{ row[127 - i % 128] * SCALE, SQUARES[i % 40], stack[i], gl_SubgroupID }};
            for (uint n = 0; n < 4; n++) words[4 * i + n] = parts[n];
        }}"""
    far, step, results = holding(client, np.arange(256, dtype=np.uint32)), holding(client, np.uint32([7])), {}
    for size in (32, 64):
        out, options = client.buffer(256 * 16), {"constants": {3: struct.pack("I", 5)}, "subgroup_size": size}
        dispatch(client, text, [(STORAGE, out), (UNIFORM, step)], 2, struct.pack("Q", far.address), **options)
        results[f"wave{size}"] = words(out).reshape(256, 4)
    return results


def grids(client):
    """Each workgroup notes the size of its grid."""
    text = f"""{WORDS} layout(local_size_x = 1) in;
        void main() {{
            uvec3 id = gl_WorkGroupID, size = gl_NumWorkGroups;
            words[id.z * 16 + id.y * 4 + id.x] = size.x * 100 + size.y * 10 + size.z;
        }}"""
    out, sizes = holding(client, np.zeros(64, np.uint32)), holding(client, np.uint32([9, 2, 3, 1, 0, 5, 5]))
    pipeline = client.pipeline(spirv(text), [Binding(0, 0, STORAGE, [out])])
    with client.commands() as commands:
        bind(commands, pipeline)
        vk.vkCmdDispatchBase(commands, 1, 2, 3, 3, 2, 1)
        vk.vkCmdDispatchIndirect(commands, sizes.handle, 4)
        vk.vkCmdDispatchIndirect(commands, sizes.handle, 16)
    return {"sizes": words(out).reshape(4, 4, 4)}


def transfers(client):
    """RADV moves these with the command processor, but on an integrated GPU the large ones with shaders."""
    source, out = holding(client, np.arange(40000, dtype=np.uint32)), holding(client, np.zeros(80000, np.uint32))
    with client.commands() as commands:
        vk.vkCmdCopyBuffer(
            commands, source.handle, out.handle, 2, [vk.VkBufferCopy(4, 0, 38), vk.VkBufferCopy(8, 400, 150004)]
        )
        vk.vkCmdFillBuffer(commands, out.handle, 100, 20, 7)
        vk.vkCmdFillBuffer(commands, out.handle, 160000, 150004, 9)
        vk.vkCmdUpdateBuffer(commands, out.handle, 200, 8, vk.ffi.from_buffer(struct.pack("2I", 11, 12)))
    return {"words": words(out)}


def synchronization(client):
    """A submission waits for a point that another thread signals later."""
    device, out = client.device, holding(client, np.zeros(64, np.uint32))
    pipeline, fence, event = adder(client, out), client.create("Fence"), client.create("Event")
    timeline = client.create("Semaphore", pNext=vk.VkSemaphoreTypeCreateInfo(semaphoreType=1, initialValue=1))
    points = vk.VkTimelineSemaphoreSubmitInfo(pWaitSemaphoreValues=[5], pSignalSemaphoreValues=[8])
    order = {"pWaitSemaphores": [timeline], "pWaitDstStageMask": [EVERY_STAGE], "pSignalSemaphores": [timeline]}
    with client.commands(wait=False, fence=fence, pNext=points, **order) as commands:
        add(commands, pipeline, 3)
        vk.vkCmdSetEvent(commands, event, EVERY_STAGE)
        vk.vkCmdWaitEvents(commands, 1, [event], EVERY_STAGE, EVERY_STAGE, 0, None, 0, None, 0, None)

    def state(nanoseconds):
        status, point = vk.lib.vkWaitForFences(device, 1, [fence], True, nanoseconds), vk.ffi.new("uint64_t*")
        vk.lib.vkGetSemaphoreCounterValue(device, timeline, point)
        return [status, point[0], vk.lib.vkGetEventStatus(device, event), words(out)[0]]

    states, signal = [state(10**7)], vk.VkSemaphoreSignalInfo(semaphore=timeline, value=5)
    threading.Timer(0.05, vk.vkSignalSemaphore, (device, signal)).start()
    states.append(state(2**64 - 1))
    points = vk.VkTimelineSemaphoreSubmitInfo(pWaitSemaphoreValues=[8], pSignalSemaphoreValues=[9])
    vk.vkResetFences(device, 1, [fence])
    vk.vkQueueSubmit(client.queue, 1, [vk.VkSubmitInfo(pNext=points, **order)], fence)  # with no commands
    return {"states": np.array([*states, state(2**64 - 1)])}


def timestamps(client):
    pool = client.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=3)
    pipeline, copied, read = adder(client, client.buffer(1 << 20)), client.buffer(24), np.zeros(3, np.uint64)
    flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
    with client.commands() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 3)
        vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, pool, 0)
        for query, groups in ((1, 1), (2, 4096)):
            add(commands, pipeline, 1, groups)
            barrier(commands)
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query)
        vk.vkCmdCopyQueryPoolResults(commands, pool, 0, 3, copied.handle, 0, 8, flags)
    vk.vkGetQueryPoolResults(client.device, pool, 0, 3, 24, vk.ffi.from_buffer(read), 8, flags)
    period = vk.vkGetPhysicalDeviceProperties(client.physical).limits.timestampPeriod
    return {"read": read * period, "copied": copied.data.view(np.uint64) * period}


def long_constants(client):
    """The same commands thrice, but for a count among push constants that are too many for SGPRs."""
    text = f"""{WORDS} layout(push_constant) uniform P {{ uint counts[32]; }};
        void main() {{ for (uint n = 0; n < counts[gl_WorkGroupID.x]; n++) atomicAdd(words[n % 64], n); }}"""
    pipeline = client.pipeline(spirv(text), [Binding(0, 0, STORAGE, [client.buffer(256)])])
    pool, ticks = client.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=3), np.zeros(3, np.uint64)
    vk.vkResetQueryPool(client.device, pool, 0, 3)
    for query, count in enumerate((1, 1, 500)):
        with client.commands() as commands:
            bind(commands, pipeline, np.full(32, count, np.uint32).tobytes())
            vk.vkCmdDispatch(commands, 1, 1, 1)
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query)
        vk.vkFreeCommandBuffers(client.device, client.pool, 1, [commands])
    vk.vkGetQueryPoolResults(client.device, pool, 0, 3, 24, vk.ffi.from_buffer(ticks), 8, vk.VK_QUERY_RESULT_64_BIT)
    return {"ticks": ticks}


def _twice(client, between, same_buffer=True):
    first, second = (holding(client, np.zeros(64, np.uint32)) for _ in range(2))
    pipelines = [adder(client, first), adder(client, first if same_buffer else second)]
    for pipeline, name in zip(pipelines, ("producer", "consumer"), strict=True):
        client.name(pipeline, name)
    with client.commands() as commands:
        add(commands, pipelines[0], 1)
        between(commands)
        add(commands, pipelines[1], 2)
    return {"words": words(first)}


def ordered(client):
    _twice(client, lambda _: None, same_buffer=False)
    return _twice(client, barrier)


def nested(client):
    """A secondary command buffer, twice, with an event between that stands in for a barrier."""
    out, event = holding(client, np.zeros(64, np.uint32)), client.create("Event")
    info = vk.VkCommandBufferAllocateInfo(commandPool=client.pool, level=1, commandBufferCount=1)
    (inner,), again = vk.vkAllocateCommandBuffers(client.device, info), vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
    begin = vk.VkCommandBufferBeginInfo(flags=again, pInheritanceInfo=vk.VkCommandBufferInheritanceInfo())
    vk.vkBeginCommandBuffer(inner, begin)
    add(inner, adder(client, out), 5)
    vk.vkEndCommandBuffer(inner)
    with client.commands() as commands:
        vk.vkCmdExecuteCommands(commands, 1, [inner])
        vk.vkCmdSetEvent(commands, event, EVERY_STAGE)
        vk.vkCmdWaitEvents(commands, 1, [event], EVERY_STAGE, EVERY_STAGE, 0, None, 0, None, 0, None)
        vk.vkCmdExecuteCommands(commands, 1, [inner])
    return {"words": words(out)}


def unordered(client):
    return _twice(client, lambda _: None)


def wild(client):
    text = """layout(buffer_reference) buffer Far { uint value; }; layout(push_constant) uniform P { Far far; };
        void main() { far.value = 1; }"""
    dispatch(client, text, [], push=struct.pack("Q", 0x1000))


def draw(client):
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=vk.VK_SHADER_STAGE_VERTEX_BIT,
        module=client.create("ShaderModule", codeSize=len(code := spirv("void main() {}", "vert")), pCode=code),
        pName="main",
    )
    info = vk.VkGraphicsPipelineCreateInfo(
        pStages=[stage],
        pVertexInputState=vk.VkPipelineVertexInputStateCreateInfo(),
        pInputAssemblyState=vk.VkPipelineInputAssemblyStateCreateInfo(topology=3),
        pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(rasterizerDiscardEnable=True, lineWidth=1),
        layout=client.create("PipelineLayout"),
    )
    pipeline = vk.vkCreateGraphicsPipelines(client.device, None, 1, [info], None)[0]
    with client.commands() as commands:
        area = vk.VkRect2D(vk.VkOffset2D(0, 0), vk.VkExtent2D(8, 8))
        vk.vkCmdBeginRendering(commands, vk.VkRenderingInfo(renderArea=area, layerCount=1))
        vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        vk.vkCmdEndRendering(commands)


def main(programs):
    path, family, *names = sys.argv[1:]
    client = Client(int(family), ["VK_EXT_debug_utils"])
    np.savez(path, **{f"{name}.{key}": value for name in names for key, value in programs[name](client).items()})


if __name__ == "__main__":
    main(globals())
