// RMS normalisation, then a scale, a shift and an activation. VW is 8.
//
// A span is the rows that share one mean: a single row, or a whole sample. A team of work-items
// takes one span, and LANES is a multiple of `team`. `constants` is a row of scales, then shifts.
// With CENTRED, a span is a row, which first loses its mean.

KERNEL rms_norm(__global const stored* restrict input, __global stored* restrict output,
                __global const float* restrict constants, __global const int2* restrict boards,
                const int spans, const int span_rows, const int team, const int channels,
                const int pitch, const int width, const int height, const int mixed_boards,
                const int activation, const float epsilon) {
    __local float shares[LANES];
    const int lane = get_local_id(0), member = lane % team, span = (int)get_global_id(0) / team;
    const int length = span < spans ? span_rows * pitch : 0, start = span * length;

#if CENTRED
    float8 sums = 0.0f;
    for (int at = member * 8; at < length; at += team * 8) sums += loadV(input + start + at);
    shares[lane] = totalV(sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    float mean = 0.0f;
    for (int n = 0; n < team; n++) mean += shares[lane - member + n];
    mean /= channels;
    barrier(CLK_LOCAL_MEM_FENCE);
    // Padding stays zero.
#define VALUE(at)                                                                                  \
    select(loadV(input + start + (at)) - mean, (float8)0.0f,                                       \
           (int8)(0, 1, 2, 3, 4, 5, 6, 7) >= (int8)(channels - (at)))
#else
#define VALUE(at) loadV(input + start + (at))
#endif

    float8 squares = 0.0f;
    for (int at = member * 8; at < length; at += team * 8) {
        const float8 value = VALUE(at);
        squares += value * value;
    }
    shares[lane] = totalV(squares);
    barrier(CLK_LOCAL_MEM_FENCE);

    float total = 0.0f;
    for (int n = 0; n < team; n++) total += shares[lane - member + n];
    const int points = width * height, first_row = min(span, spans - 1) * span_rows;
    const int2 board = mixed_boards ? boards[first_row / points] : (int2)(width, height);
    const int count = span_rows == 1 ? channels : channels * board.x * board.y;
    const float factor = rsqrt(total / count + epsilon);

    for (int at = member * 8; at < length; at += team * 8) {
        const int row = span_rows == 1 ? 0 : at / pitch, column = at - row * pitch;
        const float8 scale = floatsAt(constants + column), shift = floatsAt(constants + pitch + column);
        const float8 value = activate(VALUE(at) * factor * scale + shift, activation);
        const bool inside = !mixed_boards || on_board((first_row + row) % points, width, board);
        storeV(output + start + at, inside ? value : (float8)0.0f);
    }
}
