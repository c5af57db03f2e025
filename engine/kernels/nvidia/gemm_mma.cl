// A GEMM on tensor cores: halves in, sums in 32 bits. VW is 8, and the weights are in blocks.
//
// A work-group is GM by GN warps, and a warp sums TM by TN blocks of 16x32. The group takes a run of
// tiles, so the next one's data arrives during an epilogue. Slices of KT channels stream through a
// ring of STAGES buffers. A slice's rows are fetched once, with those around them, for all the taps
// of a filter of SIZE, on a canvas of at most WIDEST.
//
// With NORM each row's sums are divided by the root of its mean square, which makes an RMS norm
// before the GEMM. With FIXED the epilogue's steps are known here, and not only at run time. With
// WGMMA, which wgmma.cl sets, GN is 1 and GM a multiple of 4.

#define TILE_ROWS (GM * TM * 16)
#define TILE_COLUMNS (GN * TN * 32)
#define TAPS (SIZE * SIZE)
#define HALO (SIZE / 2 * (WIDEST + 1))
// A piece is 16 bytes: what one copy moves, and one line of an 8x8 matrix.
#define ROW_PIECES (KT / 8)
#define LEFT_PIECES ((TILE_ROWS + 2 * HALO) * ROW_PIECES)
#define RIGHT_PIECES (TILE_COLUMNS * ROW_PIECES)
#define LEFT_STAGES (SIZE == 1 ? STAGES : 2)
#define RING_PIECES (LEFT_STAGES * LEFT_PIECES + STAGES * RIGHT_PIECES)
#define EACH_PIECE(at, count)                                                                      \
    UNROLL for (uint at = item, n = 0; n < ((count) + LANES - 1) / LANES; n++, at += LANES)        \
        if ((count) % LANES == 0 || at < (count))

// Where a row's first piece lies. The others are at this ^ 16 * their number, so that the same
// piece of 8 rows falls in 8 different banks.
INLINE uint left_offset(uint row) {
    return (row * ROW_PIECES + (ROW_PIECES >= 8 ? row % 8 : row / 2 % 4)) * 16;
}

// A bit for each tap that is on the canvas.
INLINE uint real_taps(int2 point, int width, int height) {
    uint line = 0, taps = 0;
    EACH(d, SIZE) if ((uint)(point.x + d - SIZE / 2) < (uint)width) line |= 1 << d;
    EACH(d, SIZE) if ((uint)(point.y + d - SIZE / 2) < (uint)height) taps |= line << d * SIZE;
    return taps;
}

KERNEL gemm_mma(GEMM_PARAMETERS) {
#if FIXED
#define columns COLUMNS
#define flags FLAGS
#define activation ACTIVATION
#define second_activation SECOND_ACTIVATION
#endif
    // After the ring comes a row of zeros, for taps beyond the canvas.
    reserve_local_memory(lefts, RING_PIECES + (SIZE > 1) * ROW_PIECES);
    const uint rights = lefts + LEFT_STAGES * LEFT_PIECES * 16;
    const uint item = get_local_id(0), lane = item % 32, warp = item / 32;
    const uint warp_row = warp / GN * (TM * 16), warp_column = warp % GN * (TN * 32);
    if (SIZE > 1 && item < ROW_PIECES) copy_async(lefts + (RING_PIECES + item) * 16, input, 0);

    const uint across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    const uint tiles = (rows + TILE_ROWS - 1) / TILE_ROWS * across, groups = get_num_groups(0);
#define START(group) (tiles / groups * (group) + tiles % groups * (group) / groups)
    const uint first = START((uint)get_group_id(0)), last = START((uint)get_group_id(0) + 1);
    const uint line = (columns + 31) / 32 * 1024, lines = (depth + 31) / 32;
    input += (uint)get_group_id(2) * rows * depth;
    output += (uint)get_group_id(2) * rows * columns;
    weights += (uint)get_group_id(2) * lines * line;

#if WGMMA
    __local ulong arrivals[STAGES];
#define ARRIVAL(stage) (local_address(arrivals) + 8 * (stage))
#define EXPECT_RIGHT() if (item == 0) expect_bytes(ARRIVAL(next_right), RIGHT_PIECES * 16);
#define COPY_RIGHT(to, from) if (item == 0) copy_bulk(to, from, TILE_COLUMNS * 64, ARRIVAL(next_right));
    if (item == 0) EACH(stage, STAGES) prepare_arrival(ARRIVAL(stage));
    uint round = 0;
#else
#define EXPECT_RIGHT()
#define COPY_RIGHT(to, from)                                                                       \
    EACH_PIECE(at, TILE_COLUMNS * 4) copy_async(to + at * 16, from + item * 8 + n * LANES * 8, 16);
#endif

    // The next slice to fetch. Past the last one, an empty group of copies keeps the count.
    int tiles_left = last - first, next_row = first / across * TILE_ROWS;
    int next_column = first % across * TILE_COLUMNS, next_k = 0, next_tap = 0;
    uint next_left = 0, next_right = 0;
    // Rows that just fill their ring are still there for the tile beside them.
    bool has_rows = false;
#define FETCH()                                                                                    \
    if (tiles_left > 0) {                                                                          \
        if (next_tap == 0) {                                                                       \
            const uint to = lefts + next_left * (LEFT_PIECES * 16), own = item % ROW_PIECES;       \
            const uint real_rows = next_k + own * 8 < depth ? rows : 0;                            \
            if (!has_rows) EACH_PIECE(at, LEFT_PIECES) {                                           \
                const uint row = next_row - HALO + at / ROW_PIECES;                                \
                copy_async(to + (left_offset(at / ROW_PIECES) ^ own * 16),                   \
                           input + (row < real_rows ? row * depth + next_k + own * 8 : 0),         \
                           row < real_rows ? 16 : 0);                                              \
            }                                                                                      \
            next_left = next_left == LEFT_STAGES - 1 ? 0 : next_left + 1;                          \
        }                                                                                          \
        EXPECT_RIGHT()                                                                             \
        EACH(part, KT / 32) {                                                                      \
            const uint to = rights + (next_right * RIGHT_PIECES + part * TILE_COLUMNS * 4) * 16;   \
            const uint own_line = min((uint)next_k / 32 + part, lines - 1) * TAPS + next_tap;      \
            COPY_RIGHT(to, weights + (own_line * line + next_column * 32))                         \
        }                                                                                          \
        next_right = next_right == STAGES - 1 ? 0 : next_right + 1;                                \
        if (++next_tap == TAPS) next_tap = 0, next_k += KT;                                        \
        if (next_k >= depth) {                                                                     \
            has_rows = next_k == LEFT_STAGES * KT;                                                 \
            next_k = 0, next_column += TILE_COLUMNS, tiles_left--;                                 \
            if (next_column >= columns) next_column = 0, next_row += TILE_ROWS, has_rows = false;  \
        }                                                                                          \
    }                                                                                              \
    close_copy_group();

#pragma unroll 1
    for (int stage = 1; stage < STAGES; stage++) { FETCH() }

    uint left_stage = 0, right_stage = 0;
#pragma unroll 1
    for (uint tile = first; tile < last; tile++) {
        const int top = tile / across * TILE_ROWS + warp_row;
        float sums[TM][4 * TN][4], squares[TM][2];
        uint taps[TM];
        EACH(i, TM) {
            EACH(j, 4 * TN) EACH(n, 4) sums[i][j][n] = 0.0f;
            EACH(lower, 2) squares[i][lower] = 0.0f;
            taps[i] = real_taps(point_of(top + i * 16 + lane % 16, width, height), width, height);
        }

        int tap = 0, dx = 0, shift = HALO - SIZE / 2 * (width + 1);
#pragma unroll 1
        for (int step = TAPS * ((depth + KT - 1) / KT); step > 0; step--) {
            const uint right = rights + right_stage * (RIGHT_PIECES * 16) + warp_column * 64;
            uint left[TM], own_left[TM];
            EACH(i, TM) {
                const bool real = SIZE == 1 || taps[i] >> tap & 1;
                left[i] = lefts + (real ? left_stage * LEFT_PIECES : RING_PIECES) * 16;
                own_left[i] = (real ? left_offset(warp_row + i * 16 + lane % 16 + shift) : 0) ^ lane / 16 * 16;
            }
            await_all_groups_but(STAGES - 2);
            barrier(CLK_LOCAL_MEM_FENCE);

            uint a[KT / 16][TM][4];
#define LOAD_LEFT(part) EACH(i, TM) load_matrices(a[part][i], left[i] + (own_left[i] ^ part * 32))
#define RIGHT(part) (right + part / 2 * (TILE_COLUMNS * 64) + part % 2 * 256)
#if WGMMA
            EACH(part, KT / 16) LOAD_LEFT(part);
            await_arrival(ARRIVAL(right_stage), round);
            round ^= right_stage == STAGES - 1;
            EACH(i, TM) EACH(j, 4 * TN) EACH(n, 4) pin(sums[i][j][n]);
            open_products();
            EACH(part, KT / 16) EACH(i, TM) start_product(sums[i], a[part][i], right_side(RIGHT(part)));
            close_products();
            FETCH()
#else
            EACH(part, KT / 16) {
                uint b[2 * TN][4];
                LOAD_LEFT(part);
                EACH(j, 2 * TN) load_matrices(b[j], RIGHT(part) + (2 * j + lane / 16) * 512 + lane % 16 * 16);
                if (part == 0) { FETCH() }
                EACH(i, TM) EACH(j, 2 * TN) {
                    multiply_add(sums[i][2 * j], a[part][i], b[j][0], b[j][1]);
                    multiply_add(sums[i][2 * j + 1], a[part][i], b[j][2], b[j][3]);
                }
            }
#endif
#if NORM
            EACH(part, KT / 16) EACH(i, TM) EACH(n, 4) {
                const float2 pair = unpack2(as_ushort2(a[part][i][n]));
                squares[i][n % 2] = fma(pair.x, pair.x, fma(pair.y, pair.y, squares[i][n % 2]));
            }
#endif
            right_stage = right_stage == STAGES - 1 ? 0 : right_stage + 1;
            if (SIZE > 1) {
                shift++, tap++;
                if (++dx == SIZE) dx = 0, shift += width - SIZE;
            }
            if (SIZE == 1 || tap == TAPS) {
                tap = 0, shift = HALO - SIZE / 2 * (width + 1);
                left_stage = left_stage == LEFT_STAGES - 1 ? 0 : left_stage + 1;
            }
#if WGMMA
            await_products();
            EACH(i, TM) EACH(j, 4 * TN) EACH(n, 4) pin(sums[i][j][n]);
#endif
        }

        const bool is_whole = FIXED ? columns % TILE_COLUMNS == 0 : false;
        const int column = tile % across * TILE_COLUMNS + warp_column + lane % 4 * 8;
        EACH(i, TM) {
            // All the loads start before the first store.
            float8 values[2][TN];
            EACH(lower, 2) {
                const int row = min(top + i * 16 + lower * 8 + (int)lane / 4, rows - 1);
                float factor = 1.0f;
#if NORM
                factor = squares[i][lower] + exchange(squares[i][lower], 1);
                factor = native_rsqrt((factor + exchange(factor, 2)) * norm_scale + norm_epsilon);
#endif
#define PAIR(n) sums[i][4 * j + n][2 * lower], sums[i][4 * j + n][2 * lower + 1]
                EACH(j, TN) {
                    const int own = is_whole ? column + j * 32 : min(column + j * 32, columns - 8);
                    values[lower][j] = (float8)(PAIR(0), PAIR(1), PAIR(2), PAIR(3)) * factor +
                                       addend(row, own, EPILOGUE);
                }
            }
            EACH(lower, 2) {
                const int row = top + i * 16 + lower * 8 + lane / 4;
                const int4 spot = spot_of(min(row, rows - 1), EPILOGUE);
                EACH(j, TN) if (row < rows && (is_whole || column + j * 32 < columns)) {
                    finish(values[lower][j], spot, column + j * 32, EPILOGUE);
                }
            }
        }
    }
}
