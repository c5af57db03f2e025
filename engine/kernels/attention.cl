// Attention among a board's points, with the softmax taken on the way so that no matrix of scores
// is ever stored. Queries and keys arrive already rotated.
//
// A work-item takes QUERIES points of one head. KEY_DIM and VALUE_DIM are multiples of VW. The
// work-group shares keys and values through local memory, STAGED points at a time.
// With BIASED every board fills the canvas, and `bias` has a row [query][key] for each head.

#define KEY_VECTORS (KEY_DIM / VW)
#define VALUE_VECTORS (VALUE_DIM / VW)
#define VECTORS (KEY_VECTORS + VALUE_VECTORS)

#define FETCH(point, n)                                                                            \
    loadV(input + ((point) / board.x * width + (point) % board.x) * pitch +                        \
          ((n) < KEY_VECTORS ? keys : values - KEY_DIM) + (n) * VW)

KERNEL attention(ATTENTION_PARAMETERS) {
    const int first = (first_group * LANES + (int)get_global_id(0)) * QUERIES;
    const int head = get_group_id(1), sample = get_group_id(2);
    const int2 board = boards[sample];
    const int points = width * height, board_points = board.x * board.y;
    const int group = head / (heads / kv_heads);
    const int keys = (heads + group) * KEY_DIM;
    const int values = (heads + kv_heads) * KEY_DIM + group * VALUE_DIM;
    input += sample * points * pitch;
    output += sample * points * output_pitch;

    floatV query[QUERIES][KEY_VECTORS], sums[QUERIES][VALUE_VECTORS];
    float largest[QUERIES], total[QUERIES];
    EACH(q, QUERIES) {
        __global const stored* own = input + min(first + q, points - 1) * pitch + head * KEY_DIM;
        EACH(n, KEY_VECTORS) query[q][n] = loadV(own + n * VW) * rsqrt((float)KEY_DIM);
        EACH(n, VALUE_VECTORS) sums[q][n] = 0.0f;
        largest[q] = -1e30f;
        total[q] = 0.0f;
    }

    __local floatV stage[STAGED * VECTORS];
#define KEY_OR_VALUE(n) stage[(point - start) * VECTORS + (n)]
    for (int start = 0; start < board_points; start += STAGED) {
        const int end = min(start + STAGED, board_points);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = get_local_id(0); at < (end - start) * VECTORS; at += LANES) {
            stage[at] = FETCH(start + at / VECTORS, at % VECTORS);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int point = start; point < end; point++) {
            floatV products[QUERIES];
            float weight[QUERIES];
            EACH(q, QUERIES) products[q] = 0.0f;
            EACH(n, KEY_VECTORS) {
                const floatV key = KEY_OR_VALUE(n);
                EACH(q, QUERIES) products[q] += query[q][n] * key;
            }
            EACH(q, QUERIES) {
                float score = totalV(products[q]);
#if BIASED
                score += load1(bias + (sample * heads + head) * bias_pitch +
                               min(first + q, points - 1) * points + point);
#endif
                // Weights of up to e^8 do no harm, and the slack makes this branch rare.
                if (score > largest[q] + 8.0f) {
                    const float fade = exponential(fmax(largest[q] - score, -80.0f));
                    EACH(n, VALUE_VECTORS) sums[q][n] *= fade;
                    total[q] *= fade;
                    largest[q] = score;
                }
                weight[q] = exponential(score - largest[q]);
                total[q] += weight[q];
            }
            EACH(n, VALUE_VECTORS) {
                const floatV value = KEY_OR_VALUE(KEY_VECTORS + n);
                EACH(q, QUERIES) sums[q][n] += weight[q] * value;
            }
        }
    }

    EACH(q, QUERIES) if (first + q < points) {
        __global stored* own = output + (first + q) * output_pitch;
        const float share = on_board(first + q, width, board) ? 1.0f / total[q] : 0.0f;
        EACH(n, VALUE_VECTORS) storeV(own + head * VALUE_DIM + n * VW, sums[q][n] * share);
    }
    // Mesa does not unroll a loop that holds another.
    for (int spare = heads * VALUE_DIM; head == 0 && spare < output_pitch; spare++) {
        EACH(q, QUERIES) if (first + q < points) store1(output + (first + q) * output_pitch + spare, 0.0f);
    }
}
