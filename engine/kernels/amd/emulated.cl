// For tests: AMD's builtins in plain OpenCL C, with the lanes laid out as AMD's Matrix Instruction
// Calculator 1.3.2 gives them. Each computes D = A * B + C, where a lane's first operand is part of
// a row of A, and its second part of a column of B. Halves stay in their words. RDNA 4 numbers the
// depth otherwise, in runs of 4, but alike for A and B, so the same values meet.

#define PREPARE __local uint operands[LANES * 16];
#undef as_half2
#undef as_half4
#undef as_half8
#undef as_half16
#define as_half2(words) (words)
#define as_half4(words) (uint8)(words, (uint2)0, (uint4)0)
#define as_half8(words) (uint8)(words, (uint4)0)
#define as_half16(words) (words)

// `sums` are rows first, first + stride, ... of the lane's column. Lane l holds row or column l % 16,
// and `depth` values of it. Further groups of 16 lanes, up to `groups`, hold the rest of the depth.
float8 product(__local uint* operands, uint8 a, uint8 b, float8 c, int wave, int groups, int depth,
               int first, int stride) {
    const int item = get_local_id(0), start = item / wave * wave;
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore16((uint16)(a, b), item, operands);
    barrier(CLK_LOCAL_MEM_FENCE);
    // With one group, the second half of the wave must repeat the first, and uses its own copy.
    const int base = groups == 1 ? item / 16 * 16 : start;
    __local const half* halves = (__local const half*)operands;
    float sums[8];
    vstore8(c, 0, sums);
    for (int n = 0; n < 256 / wave; n++) {
        for (int k = 0; k < groups * depth; k++) {
            const int group = base + k / depth * 16;
            sums[n] += vload_half((group + first + n * stride) * 32 + k % depth, halves) *
                       vload_half((group + item % 16) * 32 + 16 + k % depth, halves);
        }
    }
    return vload8(0, sums);
}

#define GROUP(wave) ((int)get_local_id(0) % wave / 16)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) product(operands, a, b, c, 32, 1, 16, GROUP(32), 2)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) product(operands, a, b, c, 32, 2, 8, 8 * GROUP(32), 1)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, x, y, z)                                    \
    product(operands, a, b, (float8)(c, (float4)0.0f), 64, 4, 4, 4 * GROUP(64), 1).lo

float two_products(uint a, uint b, float c) {
    return c + dot(vload_half2(0, (const half*)&a), vload_half2(0, (const half*)&b));
}
#define __builtin_amdgcn_fdot2(a, b, c, clamp) two_products(a, b, c)
