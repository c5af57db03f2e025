// Bare arithmetic in independent chains: the most that the device's plain units can do.
// A turn is 16 * VW operations for each work-item.

KERNEL peak(__global floatV* output, const int turns, const float seed) {
    // The start comes from memory, so that no compiler can merge the lanes of a vector.
    const floatV factor = seed, start = output[get_global_id(0)];
    floatV sums[8], total = 0.0f;
    EACH(n, 8) sums[n] = start * (float)(n + 1);
#pragma unroll 16
    for (int turn = 0; turn < turns; turn++) EACH(n, 8) sums[n] = sums[n] * factor + 0.5f;
    EACH(n, 8) total += sums[n];
    output[get_global_id(0)] = total;
}
