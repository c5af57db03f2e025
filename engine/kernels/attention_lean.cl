// attention.cl with few registers and no local memory: for phones and CPUs.
//
// A work-item takes PART of the value's channels, for one point of one head. It scores KEYS keys at
// a time, and reads its query again for each such block, so that the query needs no registers.

#define PARTS (VALUE_DIM / PART)

KERNEL attention_lean(ATTENTION_PARAMETERS) {
    const int item = first_group * LANES + (int)get_global_id(0), own = item / PARTS;
    const int head = get_group_id(1), sample = get_group_id(2), group = head / (heads / kv_heads);
    const int points = width * height, part = item % PARTS * PART;
    if (own >= points) return;
    const int2 board = boards[sample];
    const int query = own * pitch + head * KEY_DIM, keys = (heads + group) * KEY_DIM;
    const int values = (heads + kv_heads) * KEY_DIM + group * VALUE_DIM + part;
    input += sample * points * pitch;

    floatV sums[PART / VW];
    EACH(n, PART / VW) sums[n] = 0.0f;
    float largest = -1e30f, total = 0.0f;
    for (int y = 0; y < board.y; y++) {
        for (int x = 0; x < board.x; x += KEYS) {
            // Past the end of a line, its last key stands in and gets no weight.
#define POINT(k) (y * width + min(x + (k), board.x - 1))
            float scores[KEYS], most = largest;
            EACH(k, KEYS) scores[k] = 0.0f;
#pragma unroll 1
            for (int at = 0; at < KEY_DIM; at += VW) {
                const floatV asked = loadV(input + (query + at));
                EACH(k, KEYS) {
                    const floatV products = asked * loadV(input + (POINT(k) * pitch + keys + at));
                    scores[k] += totalV(products);
                }
            }
            EACH(k, KEYS) {
                scores[k] *= rsqrt((float)KEY_DIM);
#if BIASED
                scores[k] += load1(bias + (sample * heads + head) * bias_pitch + own * points + POINT(k));
#endif
                most = fmax(most, scores[k]);
            }
            // Weights of up to e^8 do no harm, and the slack makes this branch rare.
            if (most > largest + 8.0f) {
                const float fade = exponential(fmax(largest - most, -80.0f));
                EACH(n, PART / VW) sums[n] *= fade;
                total *= fade;
                largest = most;
            }
#pragma unroll 1
            for (int k = 0; k < min(KEYS, board.x - x); k++) {
                const float weight = exponential(scores[0] - largest);
                __global const stored* value = input + ((y * width + x + k) * pitch + values);
                EACH(n, PART / VW) sums[n] += weight * loadV(value + n * VW);
                total += weight;
                EACH(n, KEYS - 1) scores[n] = scores[n + 1];
            }
        }
    }

    output += (sample * points + own) * output_pitch;
    const float share = on_board(own, width, board) ? 1.0f / total : 0.0f;
    EACH(n, PART / VW) storeV(output + head * VALUE_DIM + part + n * VW, sums[n] * share);
    if (head == 0 && part == 0) {
        for (int spare = heads * VALUE_DIM; spare < output_pitch; spare++) store1(output + spare, 0.0f);
    }
}
