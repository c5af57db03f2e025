// Cuts a sample's values into rows of another length. A work-item takes one value.
//
// With AFFINE each value gets a scale and a shift of its own, and then the activation. `constants`
// is a padded row of scales, then one of shifts.

KERNEL reshape(__global const stored* restrict input, __global stored* restrict output,
#if AFFINE
               __global const float* restrict constants, const int activation,
#endif
               const int rows, const int channels, const int pitch, const int output_channels,
               const int output_pitch) {
    const int own = get_global_id(0), sample = get_group_id(1);
    const int values = rows * channels, length = values / output_channels * output_pitch;
    if (own >= length) return;
    float value = 0.0f;
    if (own % output_pitch < output_channels) {
        const int at = own / output_pitch * output_channels + own % output_pitch;
        value = load1(input + (sample * rows + at / channels) * pitch + at % channels);
#if AFFINE
        value = activate(value * constants[at] + constants[(values + 7) / 8 * 8 + at], activation);
#endif
    }
    store1(output + sample * length + own, value);
}
