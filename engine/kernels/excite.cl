// The end of a squeeze-excitation block. A work-item takes one value, so VW is 1.

KERNEL excite(__global const stored* restrict input, __global const stored* restrict gates,
              __global const stored* restrict residual, __global stored* restrict output,
              __global const int2* restrict boards, const int rows, const int channels,
              const int pitch, const int gate_pitch, const int width, const int height,
              const int activation) {
    const int at = get_global_id(0), row = at / pitch, channel = at % pitch;
    if (row >= rows) return;
    const int sample = row / (width * height);
    float value = 0.0f;
    if (channel < channels && on_board(row % (width * height), width, boards[sample])) {
        gates += sample * gate_pitch + channel;
        const float gate = 1.0f / (1.0f + exp(-load1(gates)));
        value = load1(input + at) * gate + load1(gates + channels) + load1(residual + at);
        value = activate(value, activation);
    }
    store1(output + at, value);
}
