// peak.cl on tensor cores. A turn is 8 products of 16x16 by 16x8 for each warp.

KERNEL peak(__global float* output, const int turns, const float seed) {
    const float own = seed * (get_local_id(0) % 13) - 3.0f;
    uint a[4];
    float sums[8][4], total = 0.0f;
    EACH(n, 4) a[n] = pack_halves(own * (n + 1), own - n);
    EACH(j, 8) EACH(n, 4) sums[j][n] = j + n;
#pragma unroll 4
    for (int turn = 0; turn < turns; turn++) {
        EACH(j, 8) multiply_add(sums[j], a, a[j % 4], a[(j + 1) % 4]);
    }
    EACH(j, 8) EACH(n, 4) total += sums[j][n];
    output[get_global_id(0)] = total;
}
