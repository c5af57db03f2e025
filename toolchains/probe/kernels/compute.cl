#ifdef FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define STEP a = mad(a, scale, shift); b = mad(b, scale, shift); \
             c = mad(c, scale, shift); d = mad(d, scale, shift);
#define STEP4 STEP STEP STEP STEP

// ROUNDS x 64 multiply-adds on each lane of VECTOR, in four chains that do not wait for each
// other. With a factor below 1 the values settle, so no infinity or denormal changes the speed.
kernel void multiply_add(global VECTOR *to, float factor) {
    const size_t item = get_global_id(0);
    const VECTOR scale = (SCALAR)factor, shift = to[item];
    VECTOR a = shift + scale, b = a + scale, c = b + scale, d = c + scale;
    for (int round = 0; round < ROUNDS; round++) {
        STEP4 STEP4 STEP4 STEP4
    }
    to[item] = (a + b + c + d) * (SCALAR)0.125f;
}
