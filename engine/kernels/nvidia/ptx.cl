// The PTX instructions that reach NVIDIA's tensor cores, from compute capability 8.0 on. Any other
// compiler may die on this file, so the host sends it to NVIDIA's driver alone.

#define SINE_TAKES_ANY_ANGLE

// Local memory is addressed in bytes, by 32-bit numbers.
#define local_address(pointer) ((uint)(size_t)(pointer))
#define reserve_local_memory(address, pieces)                                                      \
    __local uint4 memory[pieces];                                                                  \
    const uint address = local_address(memory)

// Starts to copy 16 bytes. With `bytes` as 0 it writes zeros instead.
#define copy_async(to, from, bytes)                                                                \
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory")
#define close_copy_group() asm volatile("cp.async.commit_group;" ::: "memory")
#define await_all_groups_but(n) asm volatile("cp.async.wait_group %0;" ::"n"(n) : "memory")

// Loads four 8x8 matrices of halves. Lane l gives the address of line l % 8 of matrix l / 8.
#define load_matrices_as(layout, to, address)                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" layout ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
                 : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3])                      \
                 : "r"(address) : "memory")
#define load_matrices(to, address) load_matrices_as("", to, address)
#define load_matrices_turned(to, address) load_matrices_as(".trans", to, address)

// sums (16x8, floats) += a (16x16) * b (16x8). Lane l holds columns 2 * (l % 4) and the next, of
// row l / 4 in sums[0] and sums[1], and of row l / 4 + 8 in sums[2] and sums[3].
#define multiply_add(sums, a, b0, b1)                                                              \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "                              \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
                 : "+f"((sums)[0]), "+f"((sums)[1]), "+f"((sums)[2]), "+f"((sums)[3])              \
                 : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))

INLINE uint pack_halves(float low, float high) {
    uint packed;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
    return packed;
}

INLINE float power_of_two(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

// The value that lane `own ^ mask` holds.
INLINE float exchange(float value, int mask) {
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(value), "r"(mask));
    return other;
}

INLINE bool in_any_lane(bool truth) {
    uint any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; "
                 "selp.u32 %0, 1, 0, p; }" : "=r"(any) : "r"((uint)truth));
    return any;
}

INLINE float silu(float x) {
    float tangent;
    asm("tanh.approx.f32 %0, %1;" : "=f"(tangent) : "f"(0.5f * x));
    return fma(0.5f * x, tangent, 0.5f * x);
}
#define gate_of(v) (float4)(silu((v).x), silu((v).y), silu((v).z), silu((v).w))
