"""Vulkan programs with images, which are run as those of programs.py are."""

from itertools import product

import numpy as np
import vulkan as vk

from tests.emu.hosts.amdgpu.programs import (
    COLOUR,
    COPIES,
    GENERAL,
    IMAGE,
    SAMPLED,
    STORAGE,
    barrier,
    dispatch,
    holding,
    main,
)

USES = COPIES | vk.VK_IMAGE_USAGE_SAMPLED_BIT
LANES = 128
# By GLSL's name: the view's type, the extent, the layers and the levels.
SHAPES = {
    "1D": (0, (37,), 1, 3),
    "2D": (1, (45, 22), 1, 6),
    "3D": (2, (12, 9, 6), 1, 4),
    "1DArray": (4, (20,), 3, 3),
    "2DArray": (5, (19, 10), 3, 4),
}
# The bytes of a texel, and GLSL's name if shaders can store it.
FORMATS = {
    "R8_UNORM": (1, "r8"),
    "R8G8_SNORM": (2, "rg8_snorm"),
    "R8G8B8A8_UNORM": (4, "rgba8"),
    "R8G8B8A8_SINT": (4, "rgba8i"),
    "R8G8B8A8_SRGB": (4, None),
    "B8G8R8A8_UNORM": (4, ""),
    "B8G8R8A8_SRGB": (4, None),
    "R5G6B5_UNORM_PACK16": (2, None),
    "A1R5G5B5_UNORM_PACK16": (2, None),
    "B4G4R4A4_UNORM_PACK16": (2, None),
    "A2B10G10R10_UNORM_PACK32": (4, "rgb10_a2"),
    "B10G11R11_UFLOAT_PACK32": (4, "r11f_g11f_b10f"),
    "E5B9G9R9_UFLOAT_PACK32": (4, None),
    "R16_UINT": (2, "r16ui"),
    "R16G16_UNORM": (4, "rg16"),
    "R16G16B16A16_SFLOAT": (8, "rgba16f"),
    "R32_SFLOAT": (4, "r32f"),
    "R32G32_UINT": (8, "rg32ui"),
    "R32G32B32A32_SFLOAT": (16, "rgba32f"),
}


class Picture:
    """An image, and a buffer that holds its levels one after another."""

    def __init__(self, client, format_, shape, usage=USES, texels=None):
        view, extent, layers, levels = SHAPES[shape]
        self._client, self._copies, size = client, [], 0
        self.texture = client.texture(getattr(vk, f"VK_FORMAT_{format_}"), view, extent, usage, levels, layers)
        for level in range(levels):
            sides = [max(side >> level, 1) for side in (*extent, 1, 1)[:3]]
            part = vk.VkImageSubresourceLayers(COLOUR, level, 0, layers)
            self._copies.append(vk.VkBufferImageCopy(size, imageSubresource=part, imageExtent=vk.VkExtent3D(*sides)))
            size += -(-int(np.prod(sides)) * layers * FORMATS.get(format_, [4])[0] // 16) * 16
        noise = np.random.default_rng(size).integers(0, 256, size, np.uint8)
        self._buffer = holding(client, noise if texels is None else texels(noise))
        with client.commands() as commands:
            barrier(commands, [self.texture])
            vk.vkCmdCopyBufferToImage(commands, self._buffer.handle, self.texture.handle, GENERAL, levels, self._copies)
            barrier(commands)

    def read(self):
        self._buffer.data[:] = 0
        with self._client.commands() as commands:
            barrier(commands)
            copies = self._copies
            vk.vkCmdCopyImageToBuffer(commands, self.texture.handle, GENERAL, self._buffer.handle, len(copies), copies)
        return self._buffer.data.copy()


def evaluate(client, declaration, resource, expressions, kind=""):
    """[expression, lane, component]. Each lane has a vec4 `p` from -1 to 2 that no filter finds on an edge."""
    places = np.random.default_rng(5).integers(-1024, 2048, (LANES, 4)) / 1024 + 1 / 3001
    out, lines = client.buffer(16 * LANES * len(expressions)), enumerate(expressions)
    text = f"""layout(binding = 0) uniform {declaration} t;
        layout(binding = 1) buffer In {{ vec4 places[]; }};
        layout(binding = 2) buffer Out {{ {kind}vec4 results[]; }};
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            vec4 p = places[i];
            {"".join(f"results[{n * LANES} + i] = {kind}vec4({expression});" for n, expression in lines)}
        }}"""
    dispatch(client, text, [resource, (STORAGE, holding(client, places.astype("f4"))), (STORAGE, out)], LANES // 64)
    return out.data.view({"": "f4", "i": "i4", "u": "u4"}[kind]).reshape(-1, LANES, 4).copy()


def _kind(format_):
    return "u" * format_.endswith("UINT") + "i" * format_.endswith("SINT")


def _clear_by_passes(client, areas):
    """A level of two layers each: by a render pass, by a rendering, and by one that loads."""
    picture = Picture(client, "R8G8B8A8_UNORM", "2DArray", USES | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT)
    format_, clear, load = vk.VK_FORMAT_R8G8B8A8_UNORM, vk.VK_ATTACHMENT_LOAD_OP_CLEAR, vk.VK_ATTACHMENT_LOAD_OP_LOAD
    parts = [vk.VkImageSubresourceRange(COLOUR, level, 1, 1, 2) for level in range(3)]
    image = {"image": picture.texture.handle, "viewType": SHAPES["2DArray"][0], "format": format_}
    views = [client.create("ImageView", subresourceRange=part, **image) for part in parts]
    areas = [vk.VkRect2D(vk.VkOffset2D(0, 0), vk.VkExtent2D(*area)) for area in areas]
    colour = vk.VkClearValue(vk.VkClearColorValue(float32=[0.2, 0.4, 0.6, 1]))
    layouts = {"initialLayout": GENERAL, "finalLayout": GENERAL}
    attachment = vk.VkAttachmentDescription(format=format_, samples=1, loadOp=clear, **layouts)
    subpass = vk.VkSubpassDescription(pColorAttachments=[vk.VkAttachmentReference(0, GENERAL)])
    render_pass = client.create("RenderPass", pAttachments=[attachment], pSubpasses=[subpass])
    target = client.create("Framebuffer", renderPass=render_pass, pAttachments=views[:1], width=19, height=10, layers=2)
    with client.commands() as commands:
        begin = {"renderPass": render_pass, "framebuffer": target, "renderArea": areas[0], "pClearValues": [colour]}
        vk.vkCmdBeginRenderPass(commands, vk.VkRenderPassBeginInfo(**begin), 0)
        vk.vkCmdEndRenderPass(commands)
        for view, area, load_op in zip(views[1:], areas[1:], (clear, load), strict=True):
            each = vk.VkRenderingAttachmentInfo(imageView=view, imageLayout=GENERAL, loadOp=load_op, clearValue=colour)
            vk.vkCmdBeginRendering(
                commands, vk.VkRenderingInfo(renderArea=area, layerCount=2, pColorAttachments=[each])
            )
            vk.vkCmdEndRendering(commands)
    return picture.read()


def passes(client):
    return {"texels": _clear_by_passes(client, [(19, 10), (9, 5), (4, 2)])}


def partial_pass(client):
    _clear_by_passes(client, [(19, 10), (8, 5), (4, 2)])


def copies(client):
    """Uploads, clears, copies between images and downloads, of each shape and each size of texel."""
    results = {}
    for shape, format_ in product(
        SHAPES, ("R8_UNORM", "R16_UINT", "R8G8B8A8_SRGB", "R32G32_UINT", "R32G32B32A32_SFLOAT")
    ):
        source, target = Picture(client, format_, shape), Picture(client, format_, shape, texels=np.zeros_like)
        extent, part = SHAPES[shape][1], vk.VkImageSubresourceLayers(COLOUR, 0, 0, 1)
        offset, size = (vk.VkOffset3D(*(*[1] * len(extent), 0, 0)[:3]), vk.VkExtent3D(*(*[5] * len(extent), 1, 1)[:3]))
        colour = vk.VkClearColorValue(
            **({"uint32": [7, 8, 9, 1]} if _kind(format_) else {"float32": [0.2, 0.001, 0.75, 1]})
        )
        with client.commands() as commands:
            levels = [vk.VkImageSubresourceRange(COLOUR, 1, 2, 0, SHAPES[shape][2])]
            vk.vkCmdClearColorImage(commands, target.texture.handle, GENERAL, colour, 1, levels)
            region = vk.VkImageCopy(part, offset, part, vk.VkOffset3D(2, 0, 0), size)
            vk.vkCmdCopyImage(commands, source.texture.handle, GENERAL, target.texture.handle, GENERAL, 1, [region])
        results[f"{shape} {format_}"] = np.concatenate([source.read(), target.read()])
    return results


def formats(client):
    """What each gives a shader, and gives it again after a store."""
    results, nearest, place = {}, client.sampler(0, 0), "ivec2(i % 16, i / 16)"
    for format_, (_, name) in FORMATS.items():
        picture, kind = (
            Picture(client, format_, "2D", USES | vk.VK_IMAGE_USAGE_STORAGE_BIT * (name is not None)),
            _kind(format_),
        )
        fetch = (f"{kind}sampler2D", (SAMPLED, picture.texture, nearest), [f"texelFetch(t, {place}, 0)"], kind)
        results[f"load {format_}"] = evaluate(client, *fetch)
        if name is not None:
            value = f"{kind}vec4(i, 127 - i, i / 2, 3)" if kind else "vec4(i % 8, i / 16, 7 - i % 8, i % 2 * 8) / 8"
            text = f"""layout(binding = 0{f", {name}" * bool(name)}) writeonly uniform {kind}image2D t;
                void main() {{ int i = int(gl_GlobalInvocationID.x); imageStore(t, {place}, {value}); }}"""
            dispatch(client, text, [(IMAGE, picture.texture)], LANES // 64)
            results[f"store {format_}"] = evaluate(client, *fetch)
    return results


def storage(client):
    """Loads, stores and atomics in each shape, of which some lanes fall outside."""
    results = {}
    for shape, (_, extent, layers, _) in SHAPES.items():
        picture, count = (
            Picture(client, "R32_UINT", shape, USES | vk.VK_IMAGE_USAGE_STORAGE_BIT),
            len(extent) + (layers > 1),
        )
        place = f"ivec3({'i - 3, 1' if count < 3 else 'i % 16, i / 16'}, i % 3).{'xyz'[:count]}"
        steps = [
            f"imageAtomic{operation}(t, {place}, uint(i) << 25)" for operation in ("Add", "Max", "Xor", "Exchange")
        ]
        steps += [f"imageAtomicCompSwap(t, {place}, uint(i & 126) << 25, 5u)", f"imageLoad(t, {place})"]
        is_inside = f"uint({'i - 3' if count < 3 else 'i % 16'}) < {extent[0]}"
        steps = [f"uvec4({step}) * uint({is_inside})" for step in steps]
        steps.append(f"imageSize(t){', 0' * (4 - count)}")
        declaration = f"layout(r32ui) coherent uimage{shape}"
        results[shape] = evaluate(client, declaration, (IMAGE, picture.texture), steps, "u")
        results[f"{shape} after"] = picture.read()
    return results


def _floats(noise):
    return (noise[::4] / 255).astype("f4")


def samples(client):
    """Each shape with each filter and address mode."""
    results = {}
    for shape, (_, extent, layers, _) in SHAPES.items():
        picture, axes = Picture(client, "R32G32B32A32_SFLOAT", shape, texels=_floats), "xyz"[: len(extent)]
        place, step = f"p.{'xyz'[: len(extent) + (layers > 1)]}", f"vec3(exp2(i % 5) / {extent[0]}, 0, 0).{axes}"
        lookups = [
            f"textureLod(t, {place}, 0)",
            f"textureLod(t, {place}, p.w * 2)",
            f"textureLodOffset(t, {place}, 1, ivec3(3, -2, 1).{axes})",
            f"textureGrad(t, {place}, {step}, {step} / 2)",
            *[f"textureGather(t, {place}, 2)", f"textureGatherOffset(t, {place}, ivec2(-1, 2))"] * (len(extent) == 2),
        ]
        for filter_, mode in product((0, 1), range(4)):
            border = vk.VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE if filter_ else vk.VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK
            resource = SAMPLED, picture.texture, client.sampler(filter_, mode, borderColor=border)
            results[f"{shape} {filter_} {mode}"] = evaluate(client, f"sampler{shape}", resource, lookups)
    return results


def samplers(client):
    """The rest of a sampler's state."""
    picture, results = Picture(client, "R32G32B32A32_SFLOAT", "2D", texels=_floats), {}
    for name, sampler in {
        "mirror once": client.sampler(1, 4),
        "limits": client.sampler(1, 0, minLod=1.25, maxLod=2.5, mipLodBias=0.5),
        "mixed filters": client.sampler(1, 0, magFilter=0, mipmapMode=0),
        "least": client.sampler(1, 2, pNext=vk.VkSamplerReductionModeCreateInfo(reductionMode=1), maxLod=0.0),
    }.items():
        results[name] = evaluate(
            client, "sampler2D", (SAMPLED, picture.texture, sampler), ["textureLod(t, p.xy, p.w * 2)"]
        )
    return results


if __name__ == "__main__":
    main(globals())
