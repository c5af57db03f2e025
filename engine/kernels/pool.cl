// Statistics of each channel over a board. A work-group takes 8 channels of one sample. VW is 8.

#define MEAN 0
#define MEAN_AND_MAX 1
#define MEAN_BY_SIZE 2

KERNEL pool(__global const stored* restrict input, __global stored* restrict output,
            __global const int2* restrict boards, const int channels, const int pitch,
            const int output_pitch, const int width, const int height, const int kind) {
    __local float sums[LANES * 8], maxima[LANES * 8];
    const int lane = get_local_id(0), first = get_group_id(0) * 8, sample = get_group_id(1);
    const int2 board = boards[sample];
    input += sample * width * height * pitch + first;
    output += sample * output_pitch;

    float8 sum = 0.0f, largest = -1.0f;
    for (int point = lane; point < board.x * board.y; point += LANES) {
        const float8 value = loadV(input + (point / board.x * width + point % board.x) * pitch);
        sum += value;
        largest = fmax(largest, value);
    }
    vstore8(sum, lane, sums);
    vstore8(largest, lane, maxima);
    barrier(CLK_LOCAL_MEM_FENCE);

    const float points = board.x * board.y, scale = (sqrt(points) - 14.0f) * 0.1f;
    for (int own = lane; own < min(8, channels - first); own += LANES) {
        float mean = 0.0f, most = -1.0f;
        for (int n = 0; n < LANES; n++) {
            mean += sums[n * 8 + own];
            most = fmax(most, maxima[n * 8 + own]);
        }
        mean /= points;
        store1(output + first + own, mean);
        if (kind != MEAN) {
            const float third = kind == MEAN_AND_MAX ? most : mean * (scale * scale - 0.1f);
            store1(output + channels + first + own, mean * scale);
            store1(output + 2 * channels + first + own, third);
        }
    }
    if (first == 0) {
        const int used = kind == MEAN ? channels : 3 * channels;
        for (int spare = used + lane; spare < output_pitch; spare += LANES) store1(output + spare, 0.0f);
    }
}
