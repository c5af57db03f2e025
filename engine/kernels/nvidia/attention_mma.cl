// attention.cl on tensor cores. KEY_DIM and VALUE_DIM are multiples of 16.
//
// A warp takes QUERIES blocks of 16 points of one head. Keys and values stream through local
// memory, CHUNK points at a time. Scores never leave registers: the way that one product leaves its
// sums is the way that the next takes its left side.

// A line holds a point's key and value, and one spare piece of 16 bytes that staggers the banks.
#define PIECES ((KEY_DIM + VALUE_DIM) / 8)
#define LINE_BYTES ((PIECES + 1) * 16)
#define STAGE_BYTES (CHUNK * LINE_BYTES)
// Weights of up to 2 to this power do no harm, and the slack makes rescaling rare.
#define SLACK 8.0f
#define ONES 0x3c003c00u

KERNEL attention_mma(ATTENTION_PARAMETERS) {
    reserve_local_memory(ring, 2 * STAGE_BYTES / 16);
    const uint item = get_local_id(0), lane = item % 32;
    const int first = (first_group * LANES + (int)get_global_id(0)) / 32 * (QUERIES * 16) + lane / 4, pair = lane % 4 * 2;
    const int head = get_group_id(1), sample = get_group_id(2), group = head / (heads / kv_heads);
    const int2 board = boards[sample];
    const int points = width * height, board_points = board.x * board.y;
    const int keys = (heads + group) * KEY_DIM;
    const int values = (heads + kv_heads) * KEY_DIM + group * VALUE_DIM;
    const float scale = M_LOG2E_F * rsqrt((float)KEY_DIM);
    input += sample * points * pitch;
    output += sample * points * output_pitch + head * VALUE_DIM;

    // Keys are counted along the board, not the canvas, so only the last chunk has gaps.
#define COPY(start, stage, row_of)                                                                 \
    EACH(n, (CHUNK * PIECES + LANES - 1) / LANES) {                                                \
        const uint at = item + n * LANES, k = at % PIECES * 8;                                     \
        const uint point = min((start) + at / PIECES, board_points - 1u);                          \
        if (CHUNK * PIECES % LANES == 0 || at < CHUNK * PIECES) {                                  \
            copy_async((stage) + at / PIECES * LINE_BYTES + k * 2,                           \
                       input + ((row_of) * pitch + (k < KEY_DIM ? keys : values - KEY_DIM) + k), 16); \
        }                                                                                          \
    }
#define FETCH(start, stage)                                                                        \
    if (board.x == width) {                                                                        \
        COPY(start, stage, point)                                                                  \
    } else {                                                                                       \
        COPY(start, stage, point / board.x * width + point % board.x)                              \
    }                                                                                              \
    close_copy_group();
    FETCH(0, ring)

    uint query[QUERIES][KEY_DIM / 16][4];
    float sums[QUERIES][VALUE_DIM / 8][4], total[QUERIES][4], largest[QUERIES][2];
    EACH(q, QUERIES) {
        EACH(k, KEY_DIM / 16) EACH(n, 4) {
            const int row = min(first + q * 16 + n % 2 * 8, points - 1);
            const int column = head * KEY_DIM + k * 16 + n / 2 * 8 + pair;
            query[q][k][n] = *(__global const word*)(input + row * pitch + column);
        }
        EACH(j, VALUE_DIM / 8) EACH(n, 4) sums[q][j][n] = 0.0f;
        EACH(n, 4) total[q][n] = 0.0f, largest[q][n / 2] = -1e30f;
    }

#pragma unroll 1
    for (int start = 0; start < board_points; start += CHUNK) {
        const uint stage = ring + start / CHUNK % 2 * STAGE_BYTES;
        await_all_groups_but(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (start + CHUNK < board_points) { FETCH(start + CHUNK, 2 * ring + STAGE_BYTES - stage) }

        float scores[QUERIES][CHUNK / 8][4];
        EACH(q, QUERIES) EACH(j, CHUNK / 8) EACH(n, 4) {
#if BIASED
            const int row = min(first + q * 16 + n / 2 * 8, points - 1);
            const int key = min(start + j * 8 + pair + n % 2, points - 1);
            const float own = load1(bias + (sample * heads + head) * bias_pitch + row * points + key);
            scores[q][j][n] = own * sqrt((float)KEY_DIM);
#else
            scores[q][j][n] = 0.0f;
#endif
        }
        EACH(k, KEY_DIM / 16) EACH(j, CHUNK / 16) {
            uint b[4];
            const int line = j * 16 + lane / 16 * 8 + lane % 8;
            load_matrices(b, stage + line * LINE_BYTES + (2 * k + lane / 8 % 2) * 16);
            EACH(q, QUERIES) {
                multiply_add(scores[q][2 * j], query[q][k], b[0], b[1]);
                multiply_add(scores[q][2 * j + 1], query[q][k], b[2], b[3]);
            }
        }
        if (start + CHUNK > board_points) {
            EACH(q, QUERIES) EACH(j, CHUNK / 8) EACH(n, 4) {
                if (start + j * 8 + pair + n % 2 >= board_points) scores[q][j][n] = -1e30f;
            }
        }

        float most[QUERIES][2];
        bool is_over = false;
        EACH(q, QUERIES) EACH(lower, 2) {
            most[q][lower] = largest[q][lower];
            EACH(j, CHUNK / 8) EACH(n, 2) most[q][lower] = fmax(most[q][lower], scores[q][j][2 * lower + n]);
            is_over |= (most[q][lower] - largest[q][lower]) * scale > SLACK;
        }
        if (in_any_lane(is_over)) EACH(q, QUERIES) EACH(lower, 2) {
            float all = fmax(most[q][lower], exchange(most[q][lower], 1));
            all = fmax(all, exchange(all, 2));
            const float fade = power_of_two((largest[q][lower] - all) * scale);
            largest[q][lower] = all;
            total[q][2 * lower] *= fade;
            EACH(j, VALUE_DIM / 8) EACH(n, 2) sums[q][j][2 * lower + n] *= fade;
        }

        EACH(k, CHUNK / 16) {
            uint a[QUERIES][4];
#define WEIGHT(m) power_of_two(fma(scores[q][2 * k + n / 2][n % 2 * 2 + m], scale, -largest[q][n % 2] * scale))
            EACH(q, QUERIES) {
                EACH(n, 4) a[q][n] = pack_halves(WEIGHT(0), WEIGHT(1));
                multiply_add(total[q], a[q], ONES, ONES);
            }
            EACH(j, VALUE_DIM / 16) {
                uint b[4];
                const int line = k * 16 + lane % 16;
                load_matrices_turned(b, stage + line * LINE_BYTES + KEY_DIM * 2 + (2 * j + lane / 16) * 16);
                EACH(q, QUERIES) {
                    multiply_add(sums[q][2 * j], a[q], b[0], b[1]);
                    multiply_add(sums[q][2 * j + 1], a[q], b[2], b[3]);
                }
            }
        }
    }

    EACH(q, QUERIES) EACH(lower, 2) {
        const int row = first + q * 16 + lower * 8;
        const float share = on_board(row, width, board) ? native_recip(total[q][2 * lower]) : 0.0f;
        if (row < points) EACH(j, VALUE_DIM / 8) {
            *(__global word*)(output + row * output_pitch + j * 8 + pair) =
                pack_halves(sums[q][j][2 * lower] * share, sums[q][j][2 * lower + 1] * share);
        }
    }
}
