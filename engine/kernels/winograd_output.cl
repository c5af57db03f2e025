// The last step of a Winograd convolution: a row of each of the 36 GEMMs becomes a 4x4 tile,
// which goes through the epilogue. See winograd_input.cl.

#define COLLECT(m, to)                                                                             \
    {                                                                                              \
        const floatV near_sum = m(1) + m(2), near_gap = m(1) - m(2);                               \
        const floatV far_sum = m(3) + m(4), far_gap = m(3) - m(4);                                 \
        to(0) = m(0) + near_sum + far_sum;                                                         \
        to(1) = M_SQRT1_2_F * near_gap + M_SQRT2_F * far_gap;                                      \
        to(2) = 0.5f * near_sum + 2.0f * far_sum;                                                  \
        to(3) = 0.5f * M_SQRT1_2_F * near_gap + 2.0f * M_SQRT2_F * far_gap + m(5);                 \
    }

KERNEL winograd_output(__global const stored* restrict gemms, const int tiles,
                       EPILOGUE_PARAMETERS) {
    const int item = get_global_id(0), tile = item / (columns / VW), column = item % (columns / VW) * VW;
    if (tile >= tiles) return;
    const int across = (width + 3) / 4, down = (height + 3) / 4;
    const int left = tile % across * 4, top = tile / across % down * 4;
    const int first_row = tile / (across * down) * width * height;

    floatV sums[4][6];
    EACH(x, 6) {
        floatV line[6];
        EACH(n, 6) line[n] = loadV(gemms + (((6 * n + x) * tiles + tile) * columns + column));
#define LINE(n) line[n]
#define DOWN(n) sums[n][x]
        COLLECT(LINE, DOWN)
    }
#define ALONG(n) sums[y][n]
    EACH(y, 4) COLLECT(ALONG, ALONG)

    // The lines queue up for one copy of the epilogue: see gemm_direct.cl.
#pragma unroll 1
    for (int y = top; y < min(top + 4, height); y++) {
        const int row = first_row + y * width + left;
        EACH(x, 4) if (left + x < width) sums[0][x] += addend(row + x, column, EPILOGUE);
#pragma unroll 1
        for (int x = 0; x < min(4, width - left); x++) {
            finish(sums[0][0], spot_of(row + x, EPILOGUE), column, EPILOGUE);
            EACH(n, 3) sums[0][n] = sums[0][n + 1];
        }
        EACH(n, 3) EACH(x, 4) sums[n][x] = sums[n + 1][x];
    }
}
