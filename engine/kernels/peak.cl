// Bare arithmetic in independent chains: the most that the device's plain units can do.
// A turn is 16 * VW operations for each work-item.

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define term half
#else
#define term float
#endif
typedef JOIN(term, VW) termV;

KERNEL peak(__global termV* output, const int turns, const float seed) {
    // The start comes from memory, so that no compiler can merge the lanes of a vector.
    const termV factor = (term)seed, start = output[get_global_id(0)];
    termV sums[8], total = (term)0;
    UNROLL for (int n = 0; n < 8; n++) sums[n] = start * (term)(n + 1);
#pragma unroll 16
    for (int turn = 0; turn < turns; turn++) {
        UNROLL for (int n = 0; n < 8; n++) sums[n] = sums[n] * factor + (term)0.5f;
    }
    UNROLL for (int n = 0; n < 8; n++) total += sums[n];
    output[get_global_id(0)] = total;
}
