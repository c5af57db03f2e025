// A GEMM that needs no local memory and no barrier: for phones, whose local memory is
// only cache, for CPUs, and as the safe configuration.
//
// A work-item sums TM rows by TN vectors. A work-group is GM by GN work-items. With HALF_MATH,
// runs of 32 products are summed in 16 bits and the runs in 32, which bounds the error.

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef JOIN(half, VW) termV;
typedef half4 term4;
#define terms4(p) (*(__global const term4*)(p))
#define termsV(p) (*(__global const termV*)(p))
#define RUN 32
#else
typedef floatV termV;
typedef float4 term4;
#define terms4(p) loadN(4, p)
#define termsV(p) loadV(p)
#define partial sums
#define RUN depth
#endif

#define EACH_SUM UNROLL for (int i = 0; i < TM; i++) UNROLL for (int j = 0; j < TN; j++)

#define STEP(offset, component)                                                                    \
    {                                                                                              \
        termV b[TN];                                                                               \
        UNROLL for (int j = 0; j < TN; j++) b[j] = termsV(panels[j] + (k + offset) * 8);           \
        EACH_SUM partial[i][j] += LEFT(i, offset, component) * b[j];                               \
    }

// A CPU spreads a float from memory over a vector for free. A GPU wants few, wide loads.
#if SCALAR_LOADS
#define LEFT(i, offset, component) load1(sources[i] + k + offset)
#else
#define LEFT(i, offset, component) a[i].component
#endif

KERNEL gemm_direct(GEMM_PARAMETERS) {
    const int lane = get_local_id(0), gemm = get_group_id(2);
    const int first_row = ((int)get_group_id(0) * GM + lane / GN) * TM;
    const int first_column = ((int)get_group_id(1) * GN + lane % GN) * (TN * VW);
    if (first_row >= rows || first_column >= columns) return;
    const int panel_length = size * size * depth * 8, reach = size / 2;
    output += gemm * rows * columns;

    __global const stored* panels[TN];
    UNROLL for (int j = 0; j < TN; j++) {
        const int column = min(first_column + j * VW, columns - VW);
        panels[j] = weights + (gemm * columns + column) / 8 * panel_length + column % 8;
    }
    int2 points[TM];
    UNROLL for (int i = 0; i < TM; i++) points[i] = point_of(first_row + i, width, height);
    floatV sums[TM][TN];
    EACH_SUM sums[i][j] = 0.0f;

    for (int dy = -reach; dy <= reach; dy++) {
        for (int dx = -reach; dx <= reach; dx++) {
            __global const stored* sources[TM];
            UNROLL for (int i = 0; i < TM; i++) {
                const int row = first_row + i;
                const bool real = row < rows && has_neighbour(points[i], dx, dy, width, height);
                sources[i] = input + (real ? (gemm * rows + row + dy * width + dx) * depth : zeros);
            }
            for (int start = 0; start < depth; start += RUN) {
                const int end = min(start + RUN, depth);
#if HALF_MATH
                termV partial[TM][TN];
                EACH_SUM partial[i][j] = (termV)0;
#endif
                for (int k = start; k < end; k += 4) {
#if !SCALAR_LOADS
                    term4 a[TM];
                    UNROLL for (int i = 0; i < TM; i++) a[i] = terms4(sources[i] + k);
#endif
                    STEP(0, x) STEP(1, y) STEP(2, z) STEP(3, w)
                }
#if HALF_MATH
                EACH_SUM sums[i][j] += JOIN(convert_float, VW)(partial[i][j]);
#endif
            }
            UNROLL for (int j = 0; j < TN; j++) panels[j] += depth * 8;
        }
    }

    // One copy of the epilogue, fed by a queue of registers, builds several times faster than one
    // for each sum, and needs no array that is indexed at run time.
#pragma unroll 1
    for (int index = 0; index < TM * TN; index++) {
        const int row = first_row + index / TN, column = first_column + index % TN * VW;
        if (row < rows && column < columns) {
            finish(sums[0][0] + addend(row, column, EPILOGUE), row, column, EPILOGUE);
        }
        UNROLL for (int n = 1; n < TM * TN; n++) sums[(n - 1) / TN][(n - 1) % TN] = sums[n / TN][n % TN];
    }
}
