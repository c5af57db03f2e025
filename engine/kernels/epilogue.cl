// What happens to a convolution's sums on their way to memory, whichever kernel made them:
//
//   output = activation(sum + bias + sample_bias + residual)
//   second = second_activation(output * scale + shift)
//
// The steps are chosen by `flags` at run time, so one program serves every layer. Only networks
// with attention set PAIRS, which compiles in the two steps that work on pairs of columns.

#define KEEP_OUTPUT 1
#define ADD_SAMPLE_BIAS 2
#define ADD_RESIDUAL 4
#define WRITE_SECOND 8
#define MIXED_BOARDS 16
// Each pair turns by (x, y) times its two scales, in half-turns: the rotary position encoding.
#define ROTATE_PAIRS 32
// Each pair (a, b) becomes the one value silu(a) * b.
#define GATE_PAIRS 64
#define ADD_BIAS 128

// `constants` holds a row of biases, one of scales and one of shifts.
#define EPILOGUE_PARAMETERS                                                                        \
    __global stored *restrict output, __global stored *restrict second,                            \
        __global const float *restrict constants, __global const stored *restrict sample_bias,     \
        __global const stored *restrict residual, __global const int2 *restrict boards,            \
        const int columns, const int width, const int height, const int flags,                     \
        const int activation, const int second_activation
#define EPILOGUE                                                                                   \
    output, second, constants, sample_bias, residual, boards, columns, width, height, flags,       \
        activation, second_activation

// What is added to the sums. It stands apart so that a kernel can ask for it early.
INLINE floatV addend(int row, int column, EPILOGUE_PARAMETERS) {
    floatV sum = -0.0f;
    if (flags & ADD_BIAS) sum += floatsAt(constants + column);
    if (flags & ADD_SAMPLE_BIAS) sum += loadV(sample_bias + row / (width * height) * columns + column);
    if (flags & ADD_RESIDUAL) sum += loadV(residual + row * columns + column);
    return sum;
}

#if PAIRS
#if VW == 4
#define HALF_VW 2
#else
#define HALF_VW 4
#endif
typedef JOIN(float, HALF_VW) floatH;
#ifndef gate_of
#define gate_of(v) quotient(v, 1.0f + exponential(fmin(-(v), 80.0f)))
#endif

INLINE floatV rotate_pairs(floatV value, floatH half_turns) {
#if HALF
#ifndef SINE_TAKES_ANY_ANGLE
    half_turns -= 2.0f * rint(0.5f * half_turns);
#endif
    const floatH angle = half_turns * M_PI_F;
    const floatH sine = native_sin(angle), cosine = native_cos(angle);
#else
    const floatH sine = sinpi(half_turns), cosine = cospi(half_turns);
#endif
    floatV turned;
    turned.even = value.even * cosine - value.odd * sine;
    turned.odd = value.even * sine + value.odd * cosine;
    return turned;
}
#endif

// What all the columns of a row share: its x and y, the row, and whether it is on its board.
INLINE int4 spot_of(int row, EPILOGUE_PARAMETERS) {
    int4 spot = (int4)(0, 0, row, true);
    const int points = width * height;
    if (flags & MIXED_BOARDS) spot.w = on_board(row % points, width, boards[row / points]);
#if PAIRS
    if (flags & ROTATE_PAIRS) spot.x = row % width, spot.y = row / width % height;
#endif
    return spot;
}

// `value` already includes the addend.
INLINE void finish(floatV value, int4 spot, int column, EPILOGUE_PARAMETERS) {
    const uint at = spot.z * columns + column;
    const bool inside = spot.w;
    __global const float* scale = constants + columns + column;
    __global const float* shift = scale + columns;
    value = inside ? activate(value, activation) : (floatV)0.0f;
#if PAIRS
    if (flags & GATE_PAIRS) {
        storeN(HALF_VW, output + at / 2, gate_of(value.even) * value.odd);
        return;
    }
    if (flags & ROTATE_PAIRS) {
        const floatV rates = floatsAt(scale);
        value = rotate_pairs(value, (float)spot.x * rates.even + (float)spot.y * rates.odd);
    }
#endif
    if (flags & KEEP_OUTPUT) storeV(output + at, value);
    if (flags & WRITE_SECOND) {
        value = activate(value * floatsAt(scale) + floatsAt(shift), second_activation);
        storeV(second + at, inside ? value : (floatV)0.0f);
    }
}

// For a kernel that has no reason to take the three steps apart.
#define add_and_finish(sum, row, column)                                                           \
    finish((sum) + addend(row, column, EPILOGUE), spot_of(row, EPILOGUE), column, EPILOGUE)

// The parameters of every GEMM kernel. A convolution is a GEMM whose left side is
// read in place: for each of the filter's size * size taps, a row takes a neighbour's channels.
//
// A tap beyond the canvas reads the zeros at `input + zeros`. Dimension 2 of the grid counts
// separate GEMMs that lie one after another, for Winograd. `weights` ends in spare zeros, and has
// one of two layouts:
//
//   panels  [columns / 8][tap][depth][8 columns]
//   blocks  [depth / 32][tap][columns / 8][4][8 columns][8 of the depth], for matrix units. Depth and
//           columns are padded to 32, and each 32 columns are in the order of `block_place`.
//
// A launch that was cut short starts at `first_group` of dimension 0. The norm's two numbers
// are for gemm_mma.cl.
#define GEMM_SIZES                                                                                 \
    const int rows, const int depth, const int size, const int zeros, const int first_group,       \
        const float norm_scale, const float norm_epsilon
#define GEMM_PARAMETERS                                                                            \
    __global const stored *restrict input, __global const stored *restrict weights, GEMM_SIZES,    \
        EPILOGUE_PARAMETERS

// In this order, the sums that a lane of NVIDIA's tensor cores is left with are 8 columns in a row.
INLINE int block_place(int column) {
    return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
}

// Whether the point (dx, dy) away from a row's own is on the canvas.
INLINE bool has_neighbour(int2 point, int dx, int dy, int width, int height) {
    return (uint)(point.x + dx) < (uint)width && (uint)(point.y + dy) < (uint)height;
}

INLINE int2 point_of(int row, int width, int height) {
    return (int2)(row % width, row / width % height);
}
