// A GEMM through local memory, for GPUs that have it on the chip. VW is 4, and GM
// is even.
//
// A work-group of GM by GN work-items takes KT of the depth at a time, and fetches the next slice
// into registers while it works on this one. A work-item sums TM rows by TN vectors, in blocks of
// 4 by 4 that are spread over the tile so that neighbours read neighbouring banks.

#define TILE_ROWS (GM * TM)
#define TILE_COLUMNS (GN * TN * 4)
// The left tile is stored turned over, and one spare vector a line staggers its banks.
#define LEFT_LINE (TILE_ROWS / 4 + 1)
#define RIGHT_LINE (TILE_COLUMNS / 4)
// Vectors in each tile, and those that one work-item fetches.
#define LEFT_VECTORS (TILE_ROWS * KT / 4)
#define RIGHT_VECTORS (RIGHT_LINE * KT)
#define LEFT_SHARE ((LEFT_VECTORS + LANES - 1) / LANES)
#define RIGHT_SHARE ((RIGHT_VECTORS + LANES - 1) / LANES)

#define HAS_VECTOR(n, vectors) ((vectors) % LANES == 0 || lane + n * LANES < (vectors))

KERNEL gemm_tiled(GEMM_PARAMETERS) {
    __local anyV left[2][KT * LEFT_LINE];
    __local float4 right[2][KT * RIGHT_LINE];
    const int lane = get_local_id(0), gemm = get_group_id(2);
    const int first_row = get_group_id(0) * TILE_ROWS, first_column = get_group_id(1) * TILE_COLUMNS;
    const int panel_length = size * size * depth * 8, reach = size / 2;
    // Four neighbours take 2 by 2 blocks, so that each read of local memory serves two of them.
    const int own_row = lane / (2 * GN) * 2 + lane % 2, own_column = lane / 2 % GN;
    output += gemm * rows * columns;

    const int left_k = lane % (KT / 4) * 4;
    int2 points[LEFT_SHARE];
    int sources[LEFT_SHARE], panels[RIGHT_SHARE];
    EACH(n, LEFT_SHARE) points[n] = point_of(first_row + (lane + n * LANES) / (KT / 4), width, height);
    EACH(n, RIGHT_SHARE) {
        const int vector = lane + n * LANES;
        const int column = min(first_column + vector % RIGHT_LINE * 4, columns - 4);
        panels[n] = (gemm * columns + column) / 8 * panel_length + vector / RIGHT_LINE * 8 + column % 8;
    }
    // Unpacking a slice would wait for it, so that is left until after the arithmetic.
    packed4 next_left[LEFT_SHARE], next_right[RIGHT_SHARE];
    float4 sums[TM][TN];
    EACH(i, TM) EACH(j, TN) sums[i][j] = 0.0f;

    // Each turn fetches slice `step` and sums the slice before it.
    const int steps = size * size * ((depth + KT - 1) / KT);
    int k = 0, tap = 0;
    for (int step = 0; step <= steps; step++) {
        if (step < steps) {
            if (k == 0) {
                const int dx = tap % size - reach, dy = tap / size - reach;
                EACH(n, LEFT_SHARE) {
                    const int row = first_row + (lane + n * LANES) / (KT / 4);
                    const bool real = row < rows && has_neighbour(points[n], dx, dy, width, height);
                    sources[n] = real ? (gemm * rows + row + dy * width + dx) * depth : zeros;
                }
            }
            EACH(n, LEFT_SHARE) {
                next_left[n] = fetchN(4, input + (k + left_k < depth ? sources[n] + k + left_k : zeros));
            }
            EACH(n, RIGHT_SHARE) if (HAS_VECTOR(n, RIGHT_VECTORS)) {
                next_right[n] = fetchN(4, weights + panels[n] + (tap * depth + k) * 8);
            }
            k += KT;
            if (k >= depth) k = 0, tap++;
        }
        if (step > 0) {
            __local const anyV* a_line = left[~step & 1] + own_row;
            __local const float4* b_line = right[~step & 1] + own_column;
            EACH(line, KT) {
                float4 b[TN];
                EACH(j, TN) b[j] = b_line[line * RIGHT_LINE + j * GN];
                EACH(i, TM / 4) {
                    const float4 a = a_line[line * LEFT_LINE + i * GM];
                    EACH(j, TN) {
                        sums[4 * i][j] += a.x * b[j];
                        sums[4 * i + 1][j] += a.y * b[j];
                        sums[4 * i + 2][j] += a.z * b[j];
                        sums[4 * i + 3][j] += a.w * b[j];
                    }
                }
            }
        }
        EACH(n, LEFT_SHARE) if (HAS_VECTOR(n, LEFT_VECTORS)) {
            __local float* to = (__local float*)(left[step & 1] + left_k * LEFT_LINE);
            to += (lane + n * LANES) / (KT / 4);
            const float4 values = unpackN(4, next_left[n]);
            to[0] = values.x;
            to[4 * LEFT_LINE] = values.y;
            to[8 * LEFT_LINE] = values.z;
            to[12 * LEFT_LINE] = values.w;
        }
        EACH(n, RIGHT_SHARE) if (HAS_VECTOR(n, RIGHT_VECTORS)) {
            right[step & 1][lane + n * LANES] = unpackN(4, next_right[n]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    // The rows queue up for one copy of the epilogue: see gemm_direct.cl.
#pragma unroll 1
    for (int i = 0; i < TM; i++) {
        const int row = first_row + (i / 4 * GM + own_row) * 4 + i % 4;
        EACH(j, TN) {
            const int column = first_column + (j * GN + own_column) * 4;
            if (row < rows && column < columns) add_and_finish(sums[0][j], row, column);
        }
        EACH(n, TM - 1) EACH(j, TN) sums[n][j] = sums[n + 1][j];
    }
}
