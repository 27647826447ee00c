/* test_api MODEL.gguf: the public interface on a real model, for the sanitizers to watch. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <voice_detect.h>

enum { SAMPLES = 5000, CLIPS = 3, CALLERS = 4, HEADER_BYTES = 4096 };

static _Atomic int passed, failed;
#define CHECK(condition) check(condition, __LINE__, #condition)

static void check(bool holds, int line, const char * condition) {
    *(holds ? &passed : &failed) += 1;
    if (!holds) printf("FAILED line %d: %s\n", line, condition);
}

static float samples[SAMPLES + 1];
static const vd_clip clips[CLIPS] = {
    {samples, SAMPLES}, {samples + 1, SAMPLES}, {samples, SAMPLES / 2}};

typedef struct {
    const vd_model * model;
    const vd_run * wanted; /* all the clips in one call, on one thread */
    int index;
} caller;

static bool same(const vd_tensor * a, const vd_tensor * b) {
    return a && b && a->frames == b->frames &&
           !memcmp(a->data, b->data, a->frames * a->bands * a->channels * sizeof(float));
}

static void * run_one_clip(void * argument) {
    const caller * c = argument;
    vd_run * run = vd_run_new(c->model);
    CHECK(vd_run_compute(run, &clips[c->index % CLIPS], 1,
                         &(vd_run_options){.threads = c->index + 1}, NULL) == VD_OK);
    CHECK(same(vd_run_tensor(run, 0, 0), vd_run_tensor(c->wanted, c->index % CLIPS, 0)));
    vd_run_free(run);
    return NULL;
}

static void test_threads_and_batches_change_nothing(const vd_model * model) {
    vd_run * run = vd_run_new(model);
    CHECK(vd_run_compute(run, clips, CLIPS, NULL, NULL) == VD_OK);
    CHECK(!same(vd_run_tensor(run, 0, 0), vd_run_tensor(run, 1, 0)));
    CHECK(!vd_run_tensor(run, 0, 1) && !vd_run_tensor(run, CLIPS, 0) && !vd_run_tensor(run, -1, 0));
    pthread_t threads[CALLERS];
    caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){model, run, i};
        pthread_create(&threads[i], NULL, run_one_clip, &callers[i]);
    }
    for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
    vd_run_free(run);
}

static void test_a_run_survives_refusals(const vd_model * model) {
    vd_run * run = vd_run_new(model);
    vd_error error;
    const int64_t least = vd_model_min_samples(model);
    CHECK(vd_run_compute(run, &(vd_clip){samples, least - 1}, 1, NULL, &error) == VD_BAD_INPUT &&
          strstr(error.message, "minimum"));
    CHECK(vd_run_compute(run, &(vd_clip){samples, vd_model_max_samples(model) + 1}, 1, NULL,
                         NULL) == VD_BAD_INPUT);
    const vd_clip masked = {samples, SAMPLES, (const float[]){1, 1, 0, 0, 1, 1}, 2, 3};
    const vd_status status = vd_run_compute(run, &masked, 1, NULL, &error);
    CHECK(vd_model_takes_masks(model) ? status == VD_OK && vd_run_tensor(run, 0, 0)->frames == 2
                                      : status == VD_BAD_INPUT && strstr(error.message, "masks"));
    samples[SAMPLES] = NAN;
    CHECK(vd_run_compute(run, clips + 1, 1, NULL, &error) == VD_BAD_INPUT &&
          strstr(error.message, "NaN"));
    samples[SAMPLES] = 0;
    CHECK(vd_run_compute(run, clips, 1, &(vd_run_options){.cancel = &(bool){true}}, NULL) ==
          VD_CANCELLED);
    CHECK(!vd_run_tensor(run, 0, 0));
    CHECK(vd_run_compute(run, &(vd_clip){samples, least}, 1, &(vd_run_options){.stages = true},
                         &error) == VD_OK &&
          error.status == VD_OK);
    CHECK(vd_run_tensor(run, 0, 0)->is_stage);
    vd_run_free(run);
}

/* Each copy is exactly as long as the cut, so that AddressSanitizer sees any read past it. */
static void test_cut_files_are_refused(const char * gguf, size_t size) {
    for (size_t cut = 0; cut < size - 64; cut += cut < HEADER_BYTES ? 7 : cut) {
        vd_error error;
        void * copy = memcpy(malloc(cut + !cut), gguf, cut);
        CHECK(!vd_model_load(copy, cut, NULL, &error) && error.status == VD_BAD_MODEL &&
              *error.message);
        free(copy);
    }
}

int main(int argc, char ** argv) {
    FILE * file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) return puts("the model is missing: run scripts/build/fetch_test_models.py"), 1;
    fseek(file, 0, SEEK_END);
    const size_t size = ftell(file);
    rewind(file);
    char * gguf = malloc(size);
    CHECK(fread(gguf, size, 1, file) == 1);
    fclose(file);
    for (int i = 0; i < SAMPLES; i++) samples[i] = ((7 * i * i + 13 * i) % 2001 - 1000) / 4096.f;

    vd_error error;
    CHECK(vd_abi_version() == VD_ABI_VERSION);
    CHECK(!vd_model_load(gguf, size, &(vd_model_options){.device = "abacus"}, &error) &&
          error.status == VD_BAD_DEVICE);
    CHECK(!vd_model_load(gguf, size, &(vd_model_options){VD_INT8 + 1}, &error) &&
          error.status == VD_BAD_DEVICE);
    test_cut_files_are_refused(gguf, size);
    for (vd_precision precision = VD_EXACT; precision <= VD_INT8; precision++) {
        vd_model * model = vd_model_load(gguf, size, &(vd_model_options){precision}, &error);
        if (!model) return puts(error.message), 1;
        CHECK(vd_model_text(model, "general.architecture") && !vd_model_text(model, "no.such.key"));
        test_threads_and_batches_change_nothing(model);
        test_a_run_survives_refusals(model);
        vd_model_free(model);
    }
    free(gguf);
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
