// A GEMM on AMD's units for halves, with sums in 32 bits. Only AMD's own compiler has the builtins.
// VW is 8, and the weights are in blocks.
//
// A work-group is GM by GN waves, and a wave sums TM by TN blocks. The weights are the unit's left
// side and the rows its right, so a lane is left with 8 columns of one row, which it finishes. Both
// sides come straight from the caches, in pieces of 8 halves along the depth.
//
// A unit defines the lanes of a WAVE, the rows of a block, the depth of a STEP, how many pieces of
// each side a lane holds, and where piece n of them lies.

// For emulated.cl.
#ifndef PREPARE
#define PREPARE
#endif

#if WMMA11
// RDNA 3: each half of the wave holds both sides whole, and sums every other column.
#define gemm_amd gemm_wmma11
#define WAVE 32
#define BLOCK_ROWS 16
#define STEP 16
#define ROW_PIECES 2
#define WEIGHT_PIECES 2
#define row_k(n) (8 * (n))
#define weight_k(n) (8 * (n))
#define weight_column(n) (own % 2 * 8 + own / 2)
#define multiply(sums, w, r)                                                                       \
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16((uint8)(w[0], w[1])),              \
                                                      as_half16((uint8)(r[0], r[1])), sums)
#elif WMMA12
// RDNA 4: each half of the wave holds half of the depth, and sums half of the columns.
#define gemm_amd gemm_wmma12
#define WAVE 32
#define BLOCK_ROWS 16
#define STEP 16
#define ROW_PIECES 1
#define WEIGHT_PIECES 1
#define row_k(n) (8 * part)
#define weight_k(n) (8 * part)
#define weight_column(n) own
#define multiply(sums, w, r)                                                                       \
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(w[0]), as_half8(r[0]), sums)
#elif MFMA
// CDNA: each quarter of the wave holds a quarter of the depth, and a product gives it 4 columns.
#define gemm_amd gemm_mfma
#define WAVE 64
#define BLOCK_ROWS 16
#define STEP 32
#define ROW_PIECES 1
#define WEIGHT_PIECES 2
#define row_k(n) (8 * part)
#define weight_k(n) (8 * part)
#define weight_column(n) (own / 4 * 8 + 4 * (n) + own % 4)
#define mfma(sums, w, r) sums = __builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(w), as_half4(r), sums, 0, 0, 0)
#define multiply(sums, w, r)                                                                       \
    mfma(sums.lo, w[0].lo, r[0].lo), mfma(sums.hi, w[1].lo, r[0].lo),                              \
    mfma(sums.lo, w[0].hi, r[0].hi), mfma(sums.hi, w[1].hi, r[0].hi)
#elif DOT2
// RDNA 2 has no matrix unit, but each lane adds two products of halves at once.
#define gemm_amd gemm_dot2
#define WAVE 1
#define BLOCK_ROWS 1
#define STEP 8
#define ROW_PIECES 1
#define WEIGHT_PIECES 8
#define row_k(n) 0
#define weight_k(n) 0
#define weight_column(n) (n)
#define dot2(sum, w, r) __builtin_amdgcn_fdot2(as_half2(w), as_half2(r), sum, false)
#define dot8(sum, u, v) sum = dot2(dot2(dot2(dot2(sum, u.s0, v.s0), u.s1, v.s1), u.s2, v.s2), u.s3, v.s3)
#define multiply(sums, w, r)                                                                       \
    dot8(sums.s0, w[0], r[0]), dot8(sums.s1, w[1], r[0]), dot8(sums.s2, w[2], r[0]),               \
    dot8(sums.s3, w[3], r[0]), dot8(sums.s4, w[4], r[0]), dot8(sums.s5, w[5], r[0]),               \
    dot8(sums.s6, w[6], r[0]), dot8(sums.s7, w[7], r[0])
#endif

#define BLOCK_COLUMNS (8 * WAVE / BLOCK_ROWS)
#define piece_at(p) (*(__global const piece*)(p))

KERNEL gemm_amd(GEMM_PARAMETERS) {
    PREPARE
    const int wave = get_local_id(0) / WAVE, gemm = get_group_id(2);
    const int own = get_local_id(0) % BLOCK_ROWS, part = get_local_id(0) % WAVE / BLOCK_ROWS;
    const int first_row = ((int)get_group_id(0) * GM + wave / GN) * (TM * BLOCK_ROWS) + own;
    const int first_column = ((int)get_group_id(1) * GN + wave % GN) * (TN * BLOCK_COLUMNS);
    const int taps = size * size, line = (columns + 31) / 32 * 1024;
    weights += gemm * ((depth + 31) / 32) * line;
    output += gemm * rows * columns;

    // Columns past the end read the next line, or the spare zeros, and are not kept.
    uint places[TN][WEIGHT_PIECES];
    EACH(j, TN) EACH(n, WEIGHT_PIECES) {
        const int place = block_place(first_column + j * BLOCK_COLUMNS + weight_column(n));
        places[j][n] = place / 8 * 256 + place % 8 * 8 + weight_k(n) * 8;
    }
    float8 sums[TM][TN];
    EACH(i, TM) EACH(j, TN) sums[i][j] = 0.0f;

    for (int tap = 0; tap < taps; tap++) {
        const int dx = tap % size - size / 2, dy = tap / size - size / 2;
        uint sources[TM];
        EACH(i, TM) {
            const int row = first_row + i * BLOCK_ROWS;
            const bool real = row < rows && has_neighbour(point_of(row, width, height), dx, dy, width, height);
            sources[i] = real ? (gemm * rows + row + dy * width + dx) * depth : zeros;
        }
#pragma unroll 1
        for (int k = 0; k < depth; k += STEP) {
            __global const stored* from = weights + (k / 32 * taps + tap) * line + k % 32 * 8;
            uint4 r[TM][ROW_PIECES], w[TN][WEIGHT_PIECES];
            EACH(i, TM) EACH(n, ROW_PIECES) {
                r[i][n] = piece_at(input + (k + row_k(n) < depth ? sources[i] + k + row_k(n) : zeros));
            }
            EACH(j, TN) EACH(n, WEIGHT_PIECES) w[j][n] = piece_at(from + places[j][n]);
            EACH(j, TN) EACH(i, TM) multiply(sums[i][j], w[j], r[i]);
        }
    }

    // The blocks queue up for one copy of the epilogue: see gemm_direct.cl.
#pragma unroll 1
    for (int index = 0; index < TM * TN; index++) {
        const int row = first_row + index / TN * BLOCK_ROWS;
        const int column = first_column + index % TN * BLOCK_COLUMNS + part * 8;
        if (row < rows && column < columns) add_and_finish(sums[0][0], row, column);
        UNROLL for (int n = 1; n < TM * TN; n++) sums[(n - 1) / TN][(n - 1) % TN] = sums[n / TN][n % TN];
    }
}
