// A GEMM that needs no local memory and no barrier: for phones, whose local memory is
// only cache, for CPUs, and as the safe configuration. The weights are in panels.
//
// A work-item sums TM rows by TN vectors. A work-group is GM by GN work-items. With HALF_MATH,
// runs of 32 products are summed in 16 bits and the runs in 32, which bounds the error.

#if HALF_MATH
typedef JOIN(half, VW) ALIAS termV;
typedef half4 ALIAS term4;
#else
typedef floatV termV;
typedef float4 term4;
#define partial sums
#endif

#ifndef SIDE
#define SIDE __global const stored* restrict
typedef __global const stored* cursor;
#define cursor_at(side, values) ((side) + (values))
#define ahead(values) (values)
#if HALF_MATH
#define terms4(side, at) (*(__global const term4*)(at))
#define termsV(side, at) (*(__global const termV*)(at))
#else
#define terms4(side, at) loadN(4, at)
#define termsV(side, at) loadV(at)
#endif
#endif

#define EACH_SUM EACH(i, TM) EACH(j, TN)
#define RUN (HALF_MATH ? 32 : depth)

#define STEP(offset, component)                                                                    \
    {                                                                                              \
        termV b[TN];                                                                               \
        EACH(j, TN) b[j] = termsV(weights, panels[j] + ahead(offset * 8));                         \
        EACH_SUM partial[i][j] += LEFT(i, offset, component) * b[j];                               \
    }

// A CPU spreads a float from memory over a vector for free. A GPU wants few, wide loads.
#if SCALAR_LOADS
#define LEFT(i, offset, component) load1(sources[i] + offset)
#else
#define LEFT(i, offset, component) a[i].component
#endif

KERNEL gemm_direct(SIDE input, SIDE weights, GEMM_SIZES, EPILOGUE_PARAMETERS) {
    const int lane = get_local_id(0), gemm = get_group_id(2);
    const int first_row = ((first_group + (int)get_group_id(0)) * GM + lane / GN) * TM;
    const int first_column = ((int)get_group_id(1) * GN + lane % GN) * (TN * VW);
    if (first_row >= rows || first_column >= columns) return;
    const int panel_length = size * size * depth * 8, reach = size / 2;
    output += gemm * rows * columns;

    cursor panels[TN];
    EACH(j, TN) {
        const int column = min(first_column + j * VW, columns - VW);
        panels[j] = cursor_at(weights, (gemm * columns + column) / 8 * panel_length + column % 8);
    }
    const int2 first_point = point_of(first_row, width, height);
    floatV sums[TM][TN];
    EACH_SUM sums[i][j] = 0.0f;

    for (int dy = -reach; dy <= reach; dy++) {
        for (int dx = -reach; dx <= reach; dx++) {
            cursor sources[TM];
            int2 point = first_point;
            EACH(i, TM) {
                const int row = first_row + i;
                const bool real = row < rows && has_neighbour(point, dx, dy, width, height);
                sources[i] = cursor_at(input, real ? (gemm * rows + row + dy * width + dx) * depth : zeros);
                if (++point.x == width) point = (int2)(0, point.y + 1 == height ? 0 : point.y + 1);
            }
            for (int left = depth; left > 0; left -= RUN) {
#if HALF_MATH
                termV partial[TM][TN];
                EACH_SUM partial[i][j] = (termV)0;
#endif
#pragma unroll 1
                for (int k = min(left, RUN); k > 0; k -= 4) {
#if !SCALAR_LOADS
                    term4 a[TM];
                    EACH(i, TM) a[i] = terms4(input, sources[i]);
#endif
                    STEP(0, x) STEP(1, y) STEP(2, z) STEP(3, w)
                    EACH(i, TM) sources[i] += ahead(4);
                    EACH(j, TN) panels[j] += ahead(32);
                }
#if HALF_MATH
                EACH_SUM sums[i][j] += JOIN(convert_float, VW)(partial[i][j]);
#endif
            }
        }
    }

    // One copy of the epilogue, fed by a queue of registers, builds several times faster than one
    // for each sum, and needs no array that is indexed at run time.
#pragma unroll 1
    for (int index = 0; index < TM * TN; index++) {
        const int row = first_row + index / TN, column = first_column + index % TN * VW;
        if (row < rows && column < columns) add_and_finish(sums[0][0], row, column);
        UNROLL for (int n = 1; n < TM * TN; n++) sums[(n - 1) / TN][(n - 1) % TN] = sums[n / TN][n % TN];
    }
}
