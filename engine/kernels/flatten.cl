// Joins a sample's rows into one, without their padding. A work-item takes one value.

KERNEL flatten(__global const stored* restrict input, __global stored* restrict output,
               const int points, const int channels, const int pitch, const int output_pitch) {
    const int at = get_global_id(0), sample = get_group_id(1);
    if (at >= output_pitch) return;
    const int from = (sample * points + at / channels) * pitch + at % channels;
    store1(output + sample * output_pitch + at, at < points * channels ? load1(input + from) : 0.0f);
}
