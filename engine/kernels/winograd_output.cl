// The last step of a Winograd convolution: a row of each of the 36 GEMMs becomes a 4x4 tile,
// which goes through the epilogue. See winograd_input.cl.

INLINE void collect(floatV* m, int stride) {
    const floatV near_sum = m[stride] + m[2 * stride], near_gap = m[stride] - m[2 * stride];
    const floatV far_sum = m[3 * stride] + m[4 * stride], far_gap = m[3 * stride] - m[4 * stride];
    m[0] += near_sum + far_sum;
    m[stride] = M_SQRT1_2_F * near_gap + M_SQRT2_F * far_gap;
    m[2 * stride] = 0.5f * near_sum + 2.0f * far_sum;
    m[3 * stride] = 0.5f * M_SQRT1_2_F * near_gap + 2.0f * M_SQRT2_F * far_gap + m[5 * stride];
}

KERNEL winograd_output(__global const stored* restrict gemms, const int tiles,
                       EPILOGUE_PARAMETERS) {
    const int item = get_global_id(0), tile = item / (columns / VW), column = item % (columns / VW) * VW;
    if (tile >= tiles) return;
    const int across = (width + 3) / 4, down = (height + 3) / 4;
    const int left = tile % across * 4, top = tile / across % down * 4;
    const int first_row = tile / (across * down) * width * height;

    floatV sums[36];
    UNROLL for (int n = 0; n < 36; n++) sums[n] = loadV(gemms + (n * tiles + tile) * columns + column);
    UNROLL for (int n = 0; n < 6; n++) collect(sums + n, 6);
    UNROLL for (int n = 0; n < 4; n++) collect(sums + 6 * n, 1);

    // The lines queue up for one copy of the epilogue: see gemm_direct.cl.
#pragma unroll 1
    for (int y = top; y < min(top + 4, height); y++) {
        const int row = first_row + y * width + left;
        UNROLL for (int x = 0; x < 4; x++) {
            if (left + x < width) sums[x] += addend(row + x, column, EPILOGUE);
        }
        UNROLL for (int x = 0; x < 4; x++) {
            if (left + x < width) finish(sums[x], row + x, column, EPILOGUE);
        }
        UNROLL for (int n = 0; n < 18; n++) sums[n] = sums[n + 6];
    }
}
