// Each point's query against each point's key, followed by the rest of the point's channels. A
// work-item takes one value. `key_dim` is a multiple of VW.

KERNEL scores(__global const stored* restrict input, __global stored* restrict output,
              const int points, const int key_dim, const int pitch, const int output_channels,
              const int output_pitch) {
    const int own = get_global_id(0), point = own / output_pitch, column = own % output_pitch;
    if (point >= points) return;
    input += get_group_id(1) * points * pitch;
    __global const stored* query = input + point * pitch;
    float value = 0.0f;
    if (column < points) {
        __global const stored* key = input + column * pitch + key_dim;
        floatV sum = 0.0f;
        for (int at = 0; at < key_dim; at += VW) sum += loadV(query + at) * loadV(key + at);
        value = totalV(sum) * rsqrt((float)key_dim);
    } else if (column < output_channels) {
        value = load1(query + 2 * key_dim + column - points);
    }
    store1(output + get_group_id(1) * points * output_pitch + own, value);
}
