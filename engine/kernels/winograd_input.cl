// The first step of a 3x3 convolution by Winograd's F(4x4, 3x3): each 6x6 patch becomes one row
// in each of 36 matrices. The interpolation points are 0, +-sqrt(1/2), +-sqrt(2) and infinity,
// which lose far fewer bits than the usual whole numbers. A work-item takes VW channels of a patch.

INLINE void spread(floatV* d, int stride) {
    const floatV d0 = d[0], d1 = d[stride], d2 = d[2 * stride];
    const floatV d3 = d[3 * stride], d4 = d[4 * stride], d5 = d[5 * stride];
    const floatV near_even = d4 - 2.0f * d2, near_odd = M_SQRT1_2_F * d3 - M_SQRT2_F * d1;
    const floatV far_even = d4 - 0.5f * d2, far_odd = M_SQRT2_F * d3 - M_SQRT1_2_F * d1;
    d[0] = d0 - 2.5f * d2 + d4;
    d[stride] = near_even + near_odd;
    d[2 * stride] = near_even - near_odd;
    d[3 * stride] = far_even + far_odd;
    d[4 * stride] = far_even - far_odd;
    d[5 * stride] = d1 - 2.5f * d3 + d5;
}

KERNEL winograd_input(__global const stored* restrict input, __global stored* restrict matrices,
                      const int tiles, const int depth, const int width, const int height,
                      const int zeros) {
    const int item = get_global_id(0), tile = item / (depth / VW), channel = item % (depth / VW) * VW;
    if (tile >= tiles) return;
    const int across = (width + 3) / 4, down = (height + 3) / 4;
    const int left = tile % across * 4 - 1, top = tile / across % down * 4 - 1;
    const int first_row = tile / (across * down) * width * height;

    floatV patch[36];
    UNROLL for (int n = 0; n < 36; n++) {
        const int x = left + n % 6, y = top + n / 6;
        const bool real = (uint)x < (uint)width && (uint)y < (uint)height;
        patch[n] = loadV(input + (real ? (first_row + y * width + x) * depth : zeros) + channel);
    }
    UNROLL for (int n = 0; n < 6; n++) spread(patch + 6 * n, 1);
    UNROLL for (int n = 0; n < 6; n++) spread(patch + n, 6);
    UNROLL for (int n = 0; n < 36; n++) storeV(matrices + (n * tiles + tile) * depth + channel, patch[n]);
}
