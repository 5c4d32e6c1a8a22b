// y = W x, where W has 4 bits for each weight and a scale for each 32, as language models do. A wave makes one row.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require

const uint BLOCKS = 4096 / 32;  // of a row

struct Block { float16_t scale; uint16_t nibbles[8]; };  // a byte has weights n and n + 16, plus 8
layout(buffer_reference, buffer_reference_align = 4) buffer Results { float y[]; };
layout(buffer_reference, buffer_reference_align = 2) readonly buffer Weights { Block w[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly buffer Vector { vec4 x[]; };
layout(push_constant) uniform Arguments { Results results; Weights weights; Vector vector; };
layout(local_size_x = 64) in;

void main() {
    uint row = gl_WorkGroupID.x, quarter = gl_LocalInvocationID.x % 4;
    float sum = 0;
    for (uint block = gl_LocalInvocationID.x / 4; block < BLOCKS; block += 16) {
        uint at = row * BLOCKS + block;
        uint bits = uint(weights.w[at].nibbles[2 * quarter]) | uint(weights.w[at].nibbles[2 * quarter + 1]) << 16;
        uvec4 bytes = uvec4(bits) >> uvec4(0, 8, 16, 24);
        float low = dot(vec4(bytes & 15) - 8, vector.x[8 * block + quarter]);
        float high = dot(vec4(bytes >> 4 & 15) - 8, vector.x[8 * block + quarter + 4]);
        sum = fma(float(weights.w[at].scale), low + high, sum);
    }
    sum = subgroupAdd(sum);
    if (subgroupElect()) results.y[row] = sum;
}
