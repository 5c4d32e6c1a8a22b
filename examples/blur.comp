// A vertical blur. Each thread makes ROWS pixels of one column, so a tile is as wide as the workgroup.
// docs/vulkan.md finds what is wrong with the defaults, and mends them.
#version 460

layout(local_size_x = 256, local_size_x_id = 0) in;
layout(constant_id = 1) const int ROWS = 24;
layout(binding = 0, rgba8) uniform readonly image2D source;
layout(binding = 1, rgba8) uniform writeonly image2D result;
layout(push_constant) uniform Filter { int radius; };

void main() {
    ivec2 size = imageSize(source), first = ivec2(gl_GlobalInvocationID.x, gl_WorkGroupID.y * ROWS);
    if (first.x >= size.x) return;

    vec4 sums[ROWS];
    for (int row = 0; row < ROWS; row++) sums[row] = vec4(0);
    for (int tap = -radius; tap <= radius; tap++) {
        float weight = float(radius + 1 - abs(tap)) / float((radius + 1) * (radius + 1));
        for (int row = 0; row < ROWS; row++) {
            vec4 texel = imageLoad(source, ivec2(first.x, clamp(first.y + row + tap, 0, size.y - 1)));
            sums[row] = fma(texel, vec4(weight), sums[row]);
        }
    }
    for (int row = 0; row < ROWS; row++) imageStore(result, first + ivec2(0, row), sums[row]);
}
