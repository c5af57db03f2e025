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
// Each pair turns by x * scale + y * shift half-turns: the rotary position encoding.
#define ROTATE_PAIRS 32
// Each pair (a, b) becomes the one value silu(a) * b.
#define GATE_PAIRS 64
// The sums go out as they are.
#define RAW 128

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
    if (flags & RAW) return (floatV)0.0f;
    floatV sum = floatsAt(constants + column);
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

INLINE floatV rotate_pairs(floatV value, floatH half_turns) {
#if HALF
    const floatH angle = (half_turns - 2.0f * rint(0.5f * half_turns)) * M_PI_F;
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

// `value` already includes the addend.
INLINE void finish(floatV value, int row, int column, EPILOGUE_PARAMETERS) {
    const int points = width * height, at = row * columns + column;
    const bool inside = !(flags & MIXED_BOARDS) || on_board(row % points, width, boards[row / points]);
    __global const float* scale = constants + columns + column;
    __global const float* shift = scale + columns;
    value = inside ? activate(value, activation) : (floatV)0.0f;
#if PAIRS
    if (flags & GATE_PAIRS) {
        const floatH gate = quotient(value.even, 1.0f + exponential(fmin(-value.even, 80.0f)));
        storeN(HALF_VW, output + at / 2, gate * value.odd);
        return;
    }
    if (flags & ROTATE_PAIRS) {
        const float x = row % width, y = row / width % height;
        value = rotate_pairs(value, x * floatsAt(scale).even + y * floatsAt(shift).even);
    }
#endif
    if (flags & KEEP_OUTPUT) storeV(output + at, value);
    if (flags & WRITE_SECOND) {
        value = activate(value * floatsAt(scale) + floatsAt(shift), second_activation);
        storeV(second + at, inside ? value : (floatV)0.0f);
    }
}

// The parameters of every GEMM kernel. A convolution is a GEMM whose left side is
// read in place: for each of the filter's size * size taps, a row takes a neighbour's channels.
//
// `weights` is cut into panels of 8 columns, each [tap][depth][8], and ends in spare zeros. A tap
// beyond the canvas reads the zeros at `input + zeros`. Dimension 2 of the grid counts separate
// GEMMs that lie one after another, for Winograd.
#define GEMM_PARAMETERS                                                                            \
    __global const stored *restrict input, __global const stored *restrict weights,                \
        const int rows, const int depth, const int size, const int zeros, EPILOGUE_PARAMETERS

// Whether the point (dx, dy) away from a row's own is on the canvas.
INLINE bool has_neighbour(int2 point, int dx, int dy, int width, int height) {
    return (uint)(point.x + dx) < (uint)width && (uint)(point.y + dy) < (uint)height;
}

INLINE int2 point_of(int row, int width, int height) {
    return (int2)(row % width, row / width % height);
}
