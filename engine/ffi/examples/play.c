/* Plays a game of Go on 9x9 against itself: play NETWORK [MOST_MOVES]
 *
 *     cc -I ../include play.c -lclfengine -o play
 */
#include <stdio.h>
#include <stdlib.h>

#include "clfengine.h"

enum { VISITS = 20 };

static bool show(void *context, const ClfAnalysis *analysis) {
    const ClfCandidate *best = clf_analysis_candidate(analysis, 0);
    if (best) fprintf(context, "  thinking of %s\n", best->variation);
    return true;
}

static bool is_over(const ClfPosition *position) {
    ClfText *result = clf_position_result(position);
    bool over = result != NULL;
    clf_text_free(result);
    return over;
}

static void print(ClfText *text) {
    puts(clf_text(text));
    clf_text_free(text);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    size_t most = argc > 2 ? strtoul(argv[2], NULL, 10) : 300;
    ClfError *error = NULL;
    ClfModel *model = clf_model_load(argv[1], &error);
    ClfEvaluator *evaluator = error ? NULL : clf_evaluator_new(model, NULL, &error);
    ClfPlayer *player = error ? NULL : clf_player_new(evaluator, NULL, &error);
    ClfPosition *position = error ? NULL : clf_position_go(9, 9, "chinese", 7, &error);
    while (!error && !is_over(position) && clf_position_moves_played(position) < most) {
        ClfAnalysis *analysis = clf_search(player, position, VISITS, 0, NULL, show, stderr, &error);
        const ClfSummary *found = clf_analysis_summary(analysis);
        if (found && clf_position_play(position, found->chosen, &error))
            printf("%-4s wins %.0f%%\n", found->chosen, 100 * found->win_rate);
        clf_analysis_free(analysis);
    }
    if (!error) {
        print(clf_position_board(position));
        print(clf_count(player, position, NULL, &error));
    }
    int status = error != NULL;
    if (error) fprintf(stderr, "%s\n", clf_error_message(error));
    clf_error_free(error);
    clf_position_free(position);
    clf_player_free(player);
    clf_evaluator_free(evaluator);
    clf_model_free(model);
    return status;
}
