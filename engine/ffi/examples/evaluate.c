/* Evaluates the end of a Go record, and then the likeliest moves from there in one batch.
 *
 *   cargo build --release -p clforge-engine-ffi
 *   cc evaluate.c -I../include -L../../../target/release -lclfengine -o evaluate
 *   LD_LIBRARY_PATH=../../../target/release ./evaluate b10c128.bin.gz game.sgf [OPTION VALUE]...
 */
#include <stdio.h>

#include "clfengine.h"

enum { CANDIDATES = 3, LARGEST_RECORD = 1 << 20 };

static bool compare_moves(const ClfEvaluator *evaluator, const ClfPosition *position,
                          const ClfEvaluation *evaluation, ClfError **error) {
    ClfPosition *positions[CANDIDATES];
    ClfEvaluation *results[CANDIDATES];
    size_t count = 0;
    bool ok = true;

    while (ok && count < CANDIDATES && clf_evaluation_move(evaluation, count, NULL)) {
        positions[count] = clf_position_copy(position);
        ok = clf_position_play(positions[count], clf_evaluation_move(evaluation, count, NULL), error);
        count++;
    }
    ok = ok && clf_evaluate(evaluator, positions, count, results, error);

    for (size_t rank = 0; rank < count; rank++) {
        if (ok) {
            float probability = 0;
            const char *move = clf_evaluation_move(evaluation, rank, &probability);
            printf("%-4s policy %.4f, then whiteLead %.2f\n", move, probability,
                   clf_evaluation_value(results[rank], "whiteLead"));
            clf_evaluation_free(results[rank]);
        }
        clf_position_free(positions[rank]);
    }
    return ok;
}

static bool review(const ClfEvaluator *evaluator, ClfPosition *position, ClfError **error) {
    ClfEvaluation *evaluation = NULL;
    if (!clf_evaluate(evaluator, &position, 1, &evaluation, error)) return false;

    for (size_t i = 0; clf_position_warning(position, i); i++)
        printf("note: %s\n", clf_position_warning(position, i));
    printf("rules %s, komi %.1f\n", clf_position_rules(position), clf_position_komi(position));
    printf("backend %s on %s\n", clf_evaluator_backend(evaluator), clf_evaluator_device(evaluator));
    if (clf_evaluator_fallback(evaluator)) printf("(%s)\n", clf_evaluator_fallback(evaluator));
    printf("whiteWin %.4f\n", clf_evaluation_value(evaluation, "whiteWin"));
    printf("whiteLead %.2f\n", clf_evaluation_value(evaluation, "whiteLead"));

    bool ok = compare_moves(evaluator, position, evaluation, error);
    clf_evaluation_free(evaluation);
    return ok;
}

int main(int argc, char **argv) {
    static char sgf[LARGEST_RECORD];
    if (argc < 3 || argc % 2 == 0) {
        fprintf(stderr, "usage: evaluate NETWORK RECORD [OPTION VALUE]...\n");
        return 2;
    }
    FILE *file = fopen(argv[2], "rb");
    if (!file) {
        perror(argv[2]);
        return 1;
    }
    size_t size = fread(sgf, 1, sizeof sgf, file);
    fclose(file);

    /* Each step runs only if all before it succeeded. */
    ClfError *error = NULL;
    ClfOptions *options = clf_options_new();
    for (int i = 3; !error && i < argc; i += 2) clf_options_set(options, argv[i], argv[i + 1], &error);
    ClfPosition *position = error ? NULL : clf_position_from_sgf(sgf, size, -1, &error);
    ClfModel *model = error ? NULL : clf_model_load(argv[1], &error);
    ClfEvaluator *evaluator = error ? NULL : clf_evaluator_new(model, options, &error);
    bool ok = !error && review(evaluator, position, &error);
    if (!ok) fprintf(stderr, "error: %s\n", clf_error_message(error));

    clf_evaluator_free(evaluator);
    clf_model_free(model);
    clf_position_free(position);
    clf_options_free(options);
    clf_error_free(error);
    return ok ? 0 : 1;
}
