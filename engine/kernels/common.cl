// What every kernel starts with. OpenCL C 1.1, with no extension unless HALF_TYPE is set.
//
// A tensor is a matrix with a row for each point of each sample. A row's length, its pitch, is a
// multiple of 8, so vectors are aligned. Padding, and points outside a sample's board, hold zero.
//
//   HALF       tensors and weights are stored in 16 bits; arithmetic stays in 32
//   HALF_TYPE  the device has `half` as a type, through cl_khr_fp16
//   VW         the width of a vector: 1, 2, 4 or 8
//   LANES      work-items in a work-group, all in dimension 0: some devices allow no other

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define KERNEL __kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void
#define INLINE __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define EACH(n, count) UNROLL for (int n = 0; n < (count); n++)
// Marks a type through which memory of another type is read or written.
#define ALIAS __attribute__((may_alias))

#if VW == 1
typedef float floatV;
#else
typedef JOIN(float, VW) floatV;
#endif
typedef floatV ALIAS anyV;
typedef uint ALIAS word;
typedef uint4 ALIAS piece;

#if HALF_TYPE
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

// Without the fp16 extension `half` may only be pointed to, and some compilers refuse a typedef.
#if HALF
#define stored half
#define load1(p) vload_half(0, p)
#define store1(p, v) vstore_half(v, 0, p)
// Rounding to 16 bits hides the error of the fast functions.
#define exponential native_exp
#define quotient native_divide
#else
#define stored float
#define load1(p) (*(p))
#define store1(p, v) (*(p) = (v))
#define exponential exp
#define quotient(a, b) ((a) / (b))
#endif

// A vector is fetched whole, and unpacked in registers when it is needed: vloada_half and
// vstorea_half go to memory once for each value on NVIDIA and Mali.
#if !HALF
#define PACKED(n, words) typedef float##n ALIAS packed##n;
#define unpackN(n, bits) (bits)
#define packN(n, v) (v)
#elif HALF_TYPE
#define PACKED(n, words) typedef half##n ALIAS packed##n;
#define unpackN(n, bits) JOIN(convert_float, n)(bits)
#define packN(n, v) JOIN(convert_half, n)(v)
#else
// Compilers for phones and Radeons put `bits` in scratch memory, but they have the type.
#define PACKED(n, words)                                                                           \
    typedef words ALIAS packed##n;                                                                 \
    INLINE float##n unpack##n(packed##n bits) { return vload_half##n(0, (const half*)&bits); }     \
    INLINE packed##n pack##n(float##n value) {                                                     \
        packed##n bits;                                                                            \
        vstore_half##n(value, 0, (half*)&bits);                                                    \
        return bits;                                                                               \
    }
#define unpackN(n, bits) JOIN(unpack, n)(bits)
#define packN(n, v) JOIN(pack, n)(v)
#endif
PACKED(2, ushort2)
PACKED(4, uint2)
PACKED(8, uint4)
#define fetchN(n, p) (*(__global const JOIN(packed, n)*)(p))
#define loadN(n, p) unpackN(n, fetchN(n, p))
#define storeN(n, p, v) (*(__global JOIN(packed, n)*)(p) = packN(n, v))

#if VW == 1
#define loadV load1
#define storeV store1
#else
#define loadV(p) loadN(VW, p)
#define storeV(p, v) storeN(VW, p, v)
#endif
#define floatsAt(p) (*(__global const anyV*)(p))

#define total1(v) (v)
#define total2(v) ((v).x + (v).y)
#define total4(v) total2((v).lo + (v).hi)
#define total8(v) total4((v).lo + (v).hi)
#define totalV JOIN(total, VW)

#define IDENTITY 0
#define RELU 1
#define MISH 2
#define SILU 3
#define TANH 4
#define SQUARED_RELU 5
#define SELU 6

// NaN comes out as NaN, which fmax would swallow: an overflow must reach the host to be noticed.
INLINE floatV activate(floatV x, int kind) {
    if (kind == IDENTITY) return x;
    if (kind == RELU) return select(x, (floatV)0.0f, x < 0.0f);
    if (kind == SQUARED_RELU) return select(x * x, (floatV)0.0f, x < 0.0f);
    const floatV e = exponential(select(x, (floatV)20.0f, x > 20.0f));
    if (kind == SILU) return x * quotient(e, e + 1.0f);
    if (kind == TANH) return quotient(e * e - 1.0f, e * e + 1.0f);
    if (kind == SELU) return select(1.050701f * x, 1.7580993f * (e - 1.0f), x < 0.0f);
    const floatV n = e * (e + 2.0f);
    return x * quotient(n, n + 2.0f);
}

// Whether a point of the canvas lies on a board of the given width and height.
INLINE bool on_board(int point, int canvas_width, int2 board) {
    return point % canvas_width < board.x && point / canvas_width < board.y;
}

// The parameters of every kernel for attention: see attention.cl.
#if BIASED
#define BIAS_PARAMETERS __global const stored *restrict bias, const int bias_pitch,
#else
#define BIAS_PARAMETERS
#endif
#define ATTENTION_PARAMETERS                                                                       \
    __global const stored *restrict input, __global stored *restrict output, BIAS_PARAMETERS       \
        __global const int2 *restrict boards, const int heads, const int kv_heads, const int pitch, \
        const int output_pitch, const int width, const int height, const int first_group
