// The first step of a 3x3 convolution by Winograd's F(4x4, 3x3): each 6x6 patch becomes one row
// in each of 36 matrices. The interpolation points are 0, +-sqrt(1/2), +-sqrt(2) and infinity,
// which lose far fewer bits than the usual whole numbers. A work-item takes VW channels of a patch.

// Mesa keeps an array in registers only if no pointer reaches it, and unrolls only short loops.
#define SPREAD(d)                                                                                  \
    {                                                                                              \
        const floatV near_even = d(4) - 2.0f * d(2), near_odd = M_SQRT1_2_F * d(3) - M_SQRT2_F * d(1);\
        const floatV far_even = d(4) - 0.5f * d(2), far_odd = M_SQRT2_F * d(3) - M_SQRT1_2_F * d(1);\
        d(0) += d(4) - 2.5f * d(2);                                                                \
        d(5) += d(1) - 2.5f * d(3);                                                                \
        d(1) = near_even + near_odd, d(2) = near_even - near_odd;                                  \
        d(3) = far_even + far_odd, d(4) = far_even - far_odd;                                      \
    }

KERNEL winograd_input(__global const stored* restrict input, __global stored* restrict matrices,
                      const int tiles, const int depth, const int width, const int height,
                      const int zeros) {
    const int item = get_global_id(0), tile = item / (depth / VW), channel = item % (depth / VW) * VW;
    if (tile >= tiles) return;
    const int across = (width + 3) / 4, down = (height + 3) / 4;
    const int left = tile % across * 4 - 1, top = tile / across % down * 4 - 1;
    const int first_row = tile / (across * down) * width * height;

    floatV patch[6][6];
    EACH(line, 6) {
        EACH(n, 6) {
            const int x = left + n, y = top + line;
            const bool real = (uint)x < (uint)width && (uint)y < (uint)height;
            patch[line][n] = loadV(input + ((real ? (first_row + y * width + x) * depth : zeros) + channel));
        }
#define ALONG(n) patch[line][n]
        SPREAD(ALONG)
    }
    EACH(column, 6) {
#define DOWN(n) patch[n][column]
        SPREAD(DOWN)
        EACH(n, 6) storeV(matrices + (((6 * n + column) * tiles + tile) * depth + channel), DOWN(n));
    }
}
