/* Cases for the C API: api NETWORK RECORD CASE... It prints only when one fails. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clfengine.h"

enum { THREADS = 4, ROUNDS = 25, LONG_BATCH = 20 };

typedef struct {
    char bytes[1 << 20];
    size_t size;
} Contents;

static Contents network, record;
static ClfModel *model;
static ClfError *error;

static void check(bool holds, int line) {
    if (holds) return;
    printf("line %d failed\n", line);
    exit(1);
}
#define CHECK(condition) check(condition, __LINE__)

static void read_file(const char *path, Contents *contents) {
    FILE *file = fopen(path, "rb");
    if (!file) exit(2);
    contents->size = fread(contents->bytes, 1, sizeof contents->bytes, file);
    CHECK(feof(file));
    fclose(file);
}

static void expect_failure(bool result, ClfErrorKind kind, const char *words, int line) {
    if (result || !error || clf_error_kind(error) != kind || !strstr(clf_error_message(error), words)) {
        printf("line %d: kind %d, \"%s\"\n", line, clf_error_kind(error), clf_error_message(error));
        exit(1);
    }
    clf_error_free(error);
    error = NULL;
}
#define FAILS(call, kind, words) expect_failure(call, CLF_ERROR_KIND_##kind, words, __LINE__)

static ClfOptions *options_for(const char *backend) {
    ClfOptions *options = clf_options_new();
    CHECK(clf_options_set(options, "backend", backend, NULL));
    return options;
}

static ClfEvaluator *on_the_cpu(void) {
    ClfOptions *options = options_for("cpu");
    CHECK(clf_options_set(options, "threads", "2", NULL));
    ClfEvaluator *evaluator = clf_evaluator_new(model, options, NULL);
    clf_options_free(options);
    CHECK(evaluator);
    return evaluator;
}

static float lead(const ClfEvaluator *evaluator, ClfPosition *position) {
    ClfEvaluation *evaluation = NULL;
    CHECK(clf_evaluate(evaluator, &position, 1, &evaluation, NULL));
    float value = clf_evaluation_value(evaluation, "whiteLead");
    clf_evaluation_free(evaluation);
    return value;
}

static void answers(void) {
    ClfEvaluator *evaluator = on_the_cpu();
    CHECK(!strcmp(clf_model_game(model), "go") && *clf_model_name(model) && *clf_version());
    CHECK(!strcmp(clf_evaluator_precision(evaluator), "fp32") && !clf_evaluator_fallback(evaluator));

    ClfPosition *batch[] = {
        clf_position_go(9, 9, "chinese", 7, NULL),
        clf_position_from_sgf(record.bytes, record.size, 1, NULL),
        clf_position_go(5, 3, "japanese", 0.5f, NULL),
    };
    CHECK(clf_position_play(batch[0], "E5", &error) && !error);
    CHECK(clf_position_white_to_move(batch[0]) && clf_position_moves_played(batch[0]) == 1);
    ClfEvaluation *results[3];
    CHECK(clf_evaluate(evaluator, batch, 3, results, NULL));
    float unturned = clf_evaluation_value(results[0], "whiteLead");
    CHECK(fabsf(clf_evaluation_value(results[1], "whiteLead") - unturned) < 1e-3f);
    CHECK(isnan(clf_evaluation_value(results[0], "q")));
    CHECK(clf_position_play(batch[2], "A1", NULL));
    float before = lead(evaluator, batch[2]);
    CHECK(clf_position_set_symmetry(batch[2], 5, NULL) && lead(evaluator, batch[2]) != before);

    /* A long batch starts threads of its own. */
    ClfPosition *many[LONG_BATCH];
    ClfEvaluation *many_results[LONG_BATCH];
    for (int i = 0; i < LONG_BATCH; i++) many[i] = batch[2];
    CHECK(clf_evaluate(evaluator, many, LONG_BATCH, many_results, NULL));
    for (int i = 0; i < LONG_BATCH; i++) clf_evaluation_free(many_results[i]);

    /* Results outlive what they came from. */
    clf_evaluator_free(evaluator);
    for (int i = 0; i < 3; i++) clf_position_free(batch[i]);
    size_t points = 0, moves = 0;
    const float *policy = clf_evaluation_policy(results[0], &points);
    CHECK(points == 81 && policy[40] == -1 && policy[39] > 0);
    CHECK(clf_evaluation_ownership(results[2], &points) && points == 15);
    float probability = 0, total = 0;
    while (clf_evaluation_move(results[2], moves, &probability)) {
        total += probability;
        moves++;
    }
    CHECK(moves == 16 && fabsf(total - 1) < 1e-4f);
    for (int i = 0; i < 3; i++) clf_evaluation_free(results[i]);
}

static void errors(void) {
    FAILS(clf_model_load("absent.bin.gz", &error), MODEL, "absent.bin.gz");
    FAILS(clf_model_load("\xff", &error), ARGUMENT, "not UTF-8");
    FAILS(clf_model_from_bytes(network.bytes, network.size / 2, &error), MODEL, "");
    FAILS(clf_model_from_bytes(network.bytes, (size_t)-1, &error), ARGUMENT, "cannot have");
    FAILS(clf_position_go(-1, 9, "aga", 7, &error), ARGUMENT, "-1x9");
    FAILS(clf_position_go(9, 9, "martian", 7, &error), POSITION, "martian");
    FAILS(clf_position_from_sgf("(;SZ[\0])", 8, -1, &error), POSITION, "SZ[\\0]");
    FAILS(clf_position_from_sgf("(;B[aa];W[aa])", 14, -1, &error), ILLEGAL_MOVE, "move 2");
    const char *games = "(;RU[Korean])(;KM[65])";
    const float komi = 5.5f;
    FAILS(clf_position_from_sgf_with(games, 22, -1, 1, NULL, NULL, &error), POSITION, "KM[65]");
    ClfPosition *assumed = clf_position_from_sgf(games, 13, -1, NULL);
    ClfPosition *given = clf_position_from_sgf_with(games, 22, -1, 1, "aga", &komi, NULL);
    CHECK(clf_position_komi(assumed) == 6.5f && !strcmp(clf_position_rules(assumed), "japanese"));
    CHECK(strstr(clf_position_warning(assumed, 0), "no komi") && !clf_position_warning(assumed, 1));
    CHECK(clf_position_komi(given) == komi && !strcmp(clf_position_rules(given), "aga"));
    CHECK(!clf_position_warning(given, 0));
    clf_position_free(assumed);
    clf_position_free(given);
    FAILS(clf_position_from_fen("8/8 w", &error), POSITION, "2 ranks");

    ClfPosition *chess = clf_position_from_fen("startpos", NULL);
    FAILS(clf_position_play(chess, "e2e5", &error), ILLEGAL_MOVE, "move 1 (e2e5)");
    CHECK(clf_position_play(chess, "e4", NULL) && !clf_position_white_to_move(chess));
    ClfEvaluator *evaluator = on_the_cpu();
    ClfEvaluation *untouched = NULL;
    FAILS(clf_evaluate(evaluator, &chess, 1, &untouched, &error), POSITION, "Go network");
    CHECK(!untouched);
    clf_evaluator_free(evaluator);
    clf_position_free(chess);
}

static void nulls(void) {
    ClfEvaluator *evaluator = on_the_cpu();
    ClfPosition *none = NULL;
    ClfEvaluation *result = NULL;
    FAILS(clf_model_load(NULL, &error), ARGUMENT, "`path` is NULL");
    FAILS(clf_model_from_bytes(NULL, 9, &error), ARGUMENT, "`bytes` is NULL");
    FAILS(clf_options_set(NULL, "threads", "1", &error), ARGUMENT, "`options` is NULL");
    FAILS(clf_position_play(NULL, "pass", &error), ARGUMENT, "`position` is NULL");
    FAILS(clf_evaluator_new(NULL, NULL, &error), ARGUMENT, "`model` is NULL");
    FAILS(clf_evaluate(evaluator, &none, 1, &result, &error), ARGUMENT, "`positions[i]` is NULL");
    FAILS(clf_evaluate(evaluator, &none, 1, NULL, &error), ARGUMENT, "`evaluations` is NULL");
    FAILS(clf_evaluate(NULL, NULL, 0, NULL, &error), ARGUMENT, "`evaluator` is NULL");
    CHECK(clf_evaluate(evaluator, NULL, 0, NULL, NULL));
    CHECK(!clf_model_load(NULL, NULL) && !clf_model_name(NULL) && !clf_position_copy(NULL));
    CHECK(!clf_evaluator_device(NULL) && !clf_evaluation_move(NULL, 0, NULL));
    CHECK(!clf_evaluation_policy(NULL, NULL) && isnan(clf_evaluation_value(NULL, NULL)));
    clf_evaluator_free(evaluator);
    clf_evaluator_free(NULL);
    clf_evaluation_free(NULL);
    clf_position_free(NULL);
    clf_error_free(NULL);
}

typedef struct {
    ClfEvaluator *evaluator;
    ClfPosition *still, *moving;
    float expected;
} Common;

static void *share(void *argument) {
    const Common *common = argument;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(clf_position_play(common->moving, "pass", NULL));
        CHECK(isfinite(lead(common->evaluator, common->moving)));
        CHECK(fabsf(lead(common->evaluator, common->still) - common->expected) < 1e-3f);
        CHECK(!strcmp(clf_evaluator_backend(common->evaluator), "cpu"));
    }
    clf_evaluator_free(on_the_cpu());
    return NULL;
}

static void threads(void) {
    Common common = {on_the_cpu(), clf_position_from_sgf(record.bytes, record.size, -1, NULL),
                     clf_position_go(7, 7, "aga", 7, NULL), 0};
    common.expected = lead(common.evaluator, common.still);
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&ids[i], NULL, share, &common));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(ids[i], NULL));
    CHECK(clf_position_moves_played(common.moving) == THREADS * ROUNDS);
    clf_position_free(common.still);
    clf_position_free(common.moving);
    clf_evaluator_free(common.evaluator);
}

static ClfOptions *opencl_with_cache(const char *folder) {
    ClfOptions *options = options_for("opencl");
    CHECK(clf_options_set(options, "cache-dir", folder, NULL));
    return options;
}

typedef struct {
    int calls, cancel_at;
    pthread_t thread;
} Listener;

static bool listen_to_tuning(void *context, float done, const char *step) {
    Listener *listener = context;
    CHECK(done >= 0 && done <= 1 && *step && pthread_equal(listener->thread, pthread_self()));
    return ++listener->calls != listener->cancel_at;
}

/* Leaves its result in the folder `tuned`. */
static void tuning(void) {
    ClfOptions *options = opencl_with_cache("tuned");
    FAILS(clf_tune(model, NULL, 1, NULL, NULL, &error), TUNING, "cache folder");
    FAILS(clf_tune(model, options, -1, NULL, NULL, &error), ARGUMENT, "-1 seconds");
    Listener listener = {0, 2, pthread_self()};
    FAILS(clf_tune(model, options, 600, listen_to_tuning, &listener, &error), CANCELLED, "cancelled");
    CHECK(listener.calls == 2);
    CHECK(clf_tune(model, options, 2, listen_to_tuning, &listener, NULL) && listener.calls > 2);
    clf_options_free(options);
}

/* Takes `tuning.json` into the folder `imported`, and evaluates with it. */
static void importing(void) {
    static Contents file;
    read_file("tuning.json", &file);
    ClfOptions *options = opencl_with_cache("imported");
    FAILS(clf_import_tuning(file.bytes, file.size / 2, options, &error), TUNING, "");
    CHECK(clf_import_tuning(file.bytes, file.size, options, NULL));

    ClfEvaluator *device = clf_evaluator_new(model, options, NULL), *cpu = on_the_cpu();
    ClfPosition *position = clf_position_from_sgf(record.bytes, record.size, -1, NULL);
    CHECK(fabsf(lead(device, position) - lead(cpu, position)) < 0.05f);
    CHECK(!strcmp(clf_evaluator_backend(device), "opencl") && !clf_evaluator_take_notes(device));
    clf_position_free(position);
    clf_evaluator_free(device);
    clf_evaluator_free(cpu);
    clf_options_free(options);
}

/* The driver aborts at a release once the file `calm` is gone. */
static ClfEvaluator *use_device_then_arm_driver(void) {
    ClfEvaluator *evaluator = clf_evaluator_new(model, opencl_with_cache(""), NULL);
    CHECK(isfinite(lead(evaluator, clf_position_go(9, 9, "aga", 7, NULL))));
    CHECK(!remove("calm"));
    return evaluator;
}

static void exit_with_a_live_evaluator(void) {
    use_device_then_arm_driver();
}

static void exit_after_freeing(void) {
    clf_evaluator_free(use_device_then_arm_driver());
}

static bool says(ClfText *text, const char *words) {
    bool same = text && !strcmp(clf_text(text), words);
    clf_text_free(text);
    return same;
}

static int64_t trickle(void *context, void *buffer, size_t size) {
    return (int64_t)fread(buffer, 1, size < 1000 ? size : 1000, context);
}

static int64_t broken(void *context, void *buffer, size_t size) {
    (void)context, (void)buffer, (void)size;
    return -1;
}

/* The network lies between other bytes, as in an APK. */
static void streams(void) {
    FILE *file = tmpfile();
    CHECK(file && fputs("before", file) >= 0 && fwrite(network.bytes, network.size, 1, file));
    CHECK(fputs("after", file) >= 0 && !fflush(file));
    int descriptor = fileno(file);
    ClfModel *loaded = clf_model_from_descriptor(descriptor, 6, (int64_t)network.size, NULL, NULL);
    CHECK(loaded && lseek(descriptor, 0, SEEK_CUR) == (off_t)network.size + 11);
    clf_model_free(loaded);
    FAILS(clf_model_from_descriptor(descriptor, 6, 9000, NULL, &error), MODEL, "cut short");
    FAILS(clf_model_from_descriptor(-1, 0, -1, NULL, &error), ARGUMENT, "not open");

    CHECK(!ftruncate(descriptor, (off_t)network.size + 6) && !fseek(file, 6, SEEK_SET));
    loaded = clf_model_read(trickle, file, NULL, NULL);
    CHECK(loaded && !strcmp(clf_model_name(loaded), clf_model_name(model)));
    clf_model_free(loaded);
    FAILS(clf_model_read(broken, NULL, NULL, &error), MODEL, "`read` failed");
    ClfCancel *cancel = clf_cancel_new();
    clf_cancel_set(cancel);
    FAILS(clf_model_from_descriptor(descriptor, 6, -1, cancel, &error), CANCELLED, "cancelled");
    clf_cancel_free(cancel);
    fclose(file);
}

static bool cancel_at_first_sight(void *context, const ClfAnalysis *analysis) {
    CHECK(clf_analysis_summary(analysis)->visits > 1 && clf_analysis_candidate(analysis, 0));
    clf_cancel_set(context);
    return true;
}

static void searches(void) {
    ClfEvaluator *evaluator = on_the_cpu();
    ClfPlayer *player = clf_player_new(evaluator, NULL, NULL);
    clf_evaluator_free(evaluator);
    FAILS(clf_player_set(player, "colour", "1", &error), ARGUMENT, "colour");
    ClfPosition *position = clf_position_go(3, 2, "tromp-taylor", 0.5f, NULL);
    CHECK(clf_position_play(position, "B1", NULL) && !clf_position_result(position));
    CHECK(says(clf_position_board(position), "...\n.X."));
    CHECK(says(clf_position_legal_moves(position), "A2 B2 C2 A1 C1 pass"));

    ClfAnalysis *analysis = clf_search(player, position, 5, 0, NULL, NULL, NULL, NULL);
    const ClfSummary *summary = clf_analysis_summary(analysis);
    const ClfCandidate *best = clf_analysis_candidate(analysis, 0);
    CHECK(summary->visits == 5 && summary->points == 6 && fabsf(summary->ownership[5]) <= 1);
    CHECK(strstr(best->variation, best->name) == best->variation);
    CHECK(!clf_analysis_candidate(analysis, 4) && clf_position_play(position, summary->chosen, NULL));
    clf_analysis_free(analysis);
    ClfCancel *cancel = clf_cancel_new();
    analysis = clf_search(player, position, 0, 0, cancel, cancel_at_first_sight, cancel, NULL);
    CHECK(analysis);
    clf_analysis_free(analysis);
    clf_cancel_free(cancel);
    FAILS(clf_search(player, position, 1, NAN, NULL, NULL, NULL, &error), ARGUMENT, "NaN");
    FAILS(clf_search(NULL, position, 1, 0, NULL, NULL, NULL, &error), ARGUMENT, "`player`");

    CHECK(clf_position_undo(position));
    for (int i = 0; i < 2; i++) CHECK(clf_position_play(position, "pass", NULL));
    CHECK(says(clf_position_result(position), "B+5.5"));
    CHECK(says(clf_count(player, position, NULL, NULL), "B+5.5"));
    clf_position_free(position);
    clf_player_free(player);
}

static void sessions(void) {
    ClfEvaluator *evaluator = on_the_cpu();
    FAILS(clf_session_new("xboard", evaluator, NULL, NULL, &error), ARGUMENT, "xboard");
    FAILS(clf_session_new("gtp", evaluator, NULL, "maxVisits = 0", &error), ARGUMENT, "maxVisits");
    ClfSession *session = clf_session_new("gtp", evaluator, NULL, "defaultBoardSize = 3", NULL);
    clf_evaluator_free(evaluator);
    CHECK(!clf_session_receive(session, 0) && clf_session_send(session, "1 lz-analyze", NULL));
    CHECK(says(clf_session_receive(session, -1), "=1") && !clf_session_has_ended(session));
    CHECK(says(clf_session_take_log(session), "GTP ready, beginning main protocol loop"));
    clf_session_stop(session);
    CHECK(says(clf_session_receive(session, -1), "") && !clf_session_receive(session, -1));
    CHECK(clf_session_has_ended(session));
    clf_session_free(session);
}

static const struct {
    const char *name;
    void (*run)(void);
} CASES[] = {
    {"answers", answers},
    {"errors", errors},
    {"nulls", nulls},
    {"threads", threads},
    {"streams", streams},
    {"searches", searches},
    {"sessions", sessions},
    {"tuning", tuning},
    {"importing", importing},
    {"exit-with-a-live-evaluator", exit_with_a_live_evaluator},
    {"exit-after-freeing", exit_after_freeing},
};

int main(int argc, char **argv) {
    CHECK(argc > 3);
    read_file(argv[1], &network);
    read_file(argv[2], &record);
    model = clf_model_from_bytes(network.bytes, network.size, NULL);
    CHECK(model);
    int ran = 0;
    for (int i = 3; i < argc; i++) {
        for (size_t j = 0; j < sizeof CASES / sizeof *CASES; j++) {
            if (strcmp(argv[i], CASES[j].name)) continue;
            CASES[j].run();
            ran++;
        }
    }
    clf_model_free(model);
    return ran == argc - 3 ? 0 : 2;
}
