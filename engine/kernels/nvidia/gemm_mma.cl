// A GEMM on tensor cores: halves in, sums in 32 bits. VW is 8, and size at most 5.
//
// A work-group is GM by GN warps, and a warp sums TM by TN blocks of 16x16. Slices of KT channels
// of one tap stream into a ring of STAGES buffers while earlier ones are multiplied. The taps of a
// slice follow each other, so all but the first find their rows in the first-level cache.

#define TILE_ROWS (GM * TM * 16)
#define TILE_COLUMNS (GN * TN * 16)
// A piece is 16 bytes: what one copy moves, and one line of an 8x8 matrix.
#define ROW_PIECES (KT / 8)
#define LEFT_PIECES (TILE_ROWS * ROW_PIECES)
#define RIGHT_PIECES (TILE_COLUMNS * ROW_PIECES)
#define STAGE_BYTES ((LEFT_PIECES + RIGHT_PIECES) * 16)
#define LEFT_SHARE (LEFT_PIECES / LANES)
#define RIGHT_SHARE (RIGHT_PIECES / LANES)
// On the way out, each warp turns 16 rows at a time into whole vectors through local memory.
#define SLAB_LINE (TN * 16 + 8)
#define SLAB_PIECES (GM * GN * 16 * SLAB_LINE / 4)
#define RING_PIECES (STAGES * STAGE_BYTES / 16)

// Where a piece of the left tile lies. Its place in the row is scrambled so that the same piece of
// 8 rows falls in 8 different banks. The right tile's panels need no such help.
INLINE uint left_offset(int row, int piece) {
    const int scramble = ROW_PIECES >= 8 ? row % 8 : row * ROW_PIECES / 8 % ROW_PIECES;
    return (row * ROW_PIECES + (piece ^ scramble)) * 16;
}

KERNEL gemm_mma(GEMM_PARAMETERS) {
    __local uint4 memory[RING_PIECES > SLAB_PIECES ? RING_PIECES : SLAB_PIECES];
    const uint ring = local_address(memory);
    const uint item = get_local_id(0), lane = item % 32, warp = item / 32;
    // Work-groups that share rows start together, and so share them in the second-level cache.
    const uint group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    const uint across = get_num_groups(1);
    const int first_row = group / across * TILE_ROWS, first_column = group % across * TILE_COLUMNS;
    const int warp_row = warp / GN * (TM * 16), warp_column = warp % GN * (TN * 16);
    const int gemm = get_group_id(2), taps = size * size, reach = size / 2;
    output += gemm * rows * columns;

    const int own_row = item / ROW_PIECES, own_k = item % ROW_PIECES * 8;
    int sources[LEFT_SHARE], panels[RIGHT_SHARE];
    uint real_taps[LEFT_SHARE];
    EACH(n, LEFT_SHARE) {
        const int row = first_row + own_row + n * (LANES / ROW_PIECES);
        sources[n] = (gemm * rows + row) * depth + own_k;
        real_taps[n] = row < rows;
        if (size > 1 && row < rows) {
            const int2 point = point_of(row, width, height);
            uint line = 0;
            real_taps[n] = 0;
            EACH(d, 5) if (d < size && (uint)(point.x + d - reach) < (uint)width) line |= 1 << d;
            EACH(d, 5) if (d < size && (uint)(point.y + d - reach) < (uint)height) {
                real_taps[n] |= line << d * size;
            }
        }
    }
    EACH(n, RIGHT_SHARE) {
        const uint piece = item + n * LANES;
        const int panel = min(first_column / 8 + (int)(piece / KT), columns / 8 - 1);
        panels[n] = ((gemm * (columns / 8) + panel) * taps * depth + piece % KT) * 8;
    }

    // The next slice to fetch. Past the last one, it closes an empty group to keep the count.
    int k = 0, tap = 0, dx = 0, shift = -reach * (width + 1) * depth;
#define FETCH(stage)                                                                               \
    if (k < depth) {                                                                               \
        const uint tap_bit = k + own_k < depth ? 1u << tap : 0u;                                   \
        EACH(n, LEFT_SHARE) {                                                                      \
            const bool real = real_taps[n] & tap_bit;                                              \
            const int row = own_row + n * (LANES / ROW_PIECES);                                    \
            copy_async("ca", (stage) + left_offset(row, own_k / 8),                                \
                       input + (uint)(real ? sources[n] + shift + k : 0), real ? 16 : 0);          \
        }                                                                                          \
        EACH(n, RIGHT_SHARE) {                                                                     \
            copy_async("cg", (stage) + (LEFT_PIECES + item + n * LANES) * 16,                      \
                       weights + (uint)(panels[n] + (tap * depth + k) * 8), 16);                   \
        }                                                                                          \
        shift += depth;                                                                            \
        if (++dx == size) dx = 0, shift += (width - size) * depth;                                 \
        if (++tap == taps) tap = 0, k += KT, shift = -reach * (width + 1) * depth;                 \
    }                                                                                              \
    close_copy_group();

    EACH(stage, STAGES - 1) { FETCH(ring + stage * STAGE_BYTES) }

    float sums[TM][2 * TN][4];
    EACH(i, TM) EACH(j, 2 * TN) EACH(n, 4) sums[i][j][n] = 0.0f;
    const uint right_offset = (LEFT_PIECES + (warp_column / 8 + lane / 16) * KT + lane % 16) * 16;
    uint reading = ring, writing = ring + (STAGES - 1) * STAGE_BYTES;
#pragma unroll 1
    for (int step = taps * ((depth + KT - 1) / KT); step > 0; step--) {
        await_all_groups_but(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(part, KT / 16) {
            uint a[TM][4], b[TN][4];
            const uint left = reading + left_offset(warp_row + lane % 16, 2 * part + lane / 16);
            EACH(i, TM) load_matrices(a[i], left + i * 16 * ROW_PIECES * 16);
            EACH(j, TN) load_matrices_turned(b[j], reading + right_offset + (2 * j * KT + part * 16) * 16);
            if (part == 0) { FETCH(writing) }
            EACH(i, TM) EACH(j, TN) {
                multiply_add(sums[i][2 * j], a[i], b[j][0], b[j][1]);
                multiply_add(sums[i][2 * j + 1], a[i], b[j][2], b[j][3]);
            }
        }
        writing = reading;
        reading = reading == ring + (STAGES - 1) * STAGE_BYTES ? ring : reading + STAGE_BYTES;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    __local float* slab = (__local float*)memory + warp * 16 * SLAB_LINE;
    const int slab_row = lane / (2 * TN), slab_column = lane % (2 * TN) * 8;
    const int column = first_column + warp_column + slab_column;
    // The blocks queue up for one copy of the epilogue: see gemm_direct.cl.
#pragma unroll 1
    for (int i = 0; i < TM; i++) {
        const int top = first_row + warp_row + i * 16 + slab_row;
        float8 addends[TN];
        EACH(n, TN) {
            addends[n] = addend(min(top + n * (16 / TN), rows - 1), min(column, columns - 8), EPILOGUE);
        }
        sync_warp();
        EACH(j, 2 * TN) EACH(lower, 2) {
            __local float* to = slab + (lane / 4 + 8 * lower) * SLAB_LINE + j * 8 + lane % 4 * 2;
            *(__local float2*)to = (float2)(sums[0][j][2 * lower], sums[0][j][2 * lower + 1]);
        }
        sync_warp();
        EACH(n, TN) if (top + n * (16 / TN) < rows && column < columns) {
            __local const float4* from =
                (__local const float4*)(slab + (slab_row + n * (16 / TN)) * SLAB_LINE + slab_column);
            finish((float8)(from[0], from[1]) + addends[n], top + n * (16 / TN), column, EPILOGUE);
        }
        EACH(n, TM - 1) EACH(j, 2 * TN) EACH(m, 4) sums[n][j][m] = sums[n + 1][j][m];
    }
}
