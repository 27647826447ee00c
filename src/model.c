#include "model.h"

#include "device.h"

#include <stdlib.h>

enum {
    FORMAT_VERSION = 1,
    WEIGHT_CHUNK = 32 << 20,
    TEMPORARY_CHUNK = 4 << 20,
    TRIAL_SAMPLES = 2 * VD_SAMPLE_RATE
};

int32_t vd_abi_version(void) {
    return VD_ABI_VERSION;
}

/* The first build makes a graph for a trial clip, which is never computed. */
static void load(vd_model * model, vd_graph * g, const void * gguf, size_t size,
                 vd_model_options options) {
    model->weights.large.chunk_size = WEIGHT_CHUNK;
    g->temporary.chunk_size = TEMPORARY_CHUNK;
    model->weights.file = vd_file_read(gguf, size, &model->weights.small, &g->escape);
    const char * name = vd_model_text(model, "general.architecture");
    vd_require(g, name, "metadata 'general.architecture' is missing");
    const vd_architecture * a = model->architecture = vd_find_architecture(name);
    vd_require(g, a, "the architecture '%s' is unknown", name);
    const vd_entry * version = vd_file_entry(&model->weights.file, "voice_detect.format_version");
    vd_require(g, version && version->numbers && version->count,
               "the file was not written by voice-detect's converter");
    vd_require(g, *version->numbers == FORMAT_VERSION,
               "the file has format version %g, and this release reads %d", *version->numbers,
               FORMAT_VERSION);

    model->device = vd_find_device(options, a, &g->escape);
    g->clips =
        &(vd_clip){.n_samples = vd_min(vd_max(TRIAL_SAMPLES, a->min_samples), a->max_samples)};
    g->n_clips = 1;
    g->n_samples = g->clips->n_samples;
    a->build(g);
    vd_weights_finish(g);
    vd_device_prepare(&model->device, g);
}

static void try_to_load(vd_model * model, vd_graph * g, const void * gguf, size_t size,
                        const vd_model_options * options) {
    if (setjmp(g->escape.jump)) return;
    if (!model || !(g->pool = vd_pool_start(1))) vd_fail(&g->escape, VD_NO_MEMORY, "out of memory");
    g->device = &model->device;
    g->weights = g->loading = &model->weights;
    load(model, g, gguf, size, options ? *options : (vd_model_options){0});
}

vd_model * vd_model_load(const void * gguf, size_t size, const vd_model_options * options,
                         vd_error * error) {
    vd_model * model = calloc(1, sizeof *model);
    vd_graph g = {0};
    try_to_load(model, &g, gguf, size, options);
    vd_graph_clear(&g);
    vd_contexts_free(&g.contexts);
    vd_pool_stop(g.pool);
    if (error) *error = g.escape.error;
    if (g.escape.error.status == VD_OK) return model;
    vd_model_free(model);
    return NULL;
}

void vd_model_free(vd_model * model) {
    if (model && !vd_device_is_lost(&model->device)) vd_weights_free(&model->weights);
    free(model);
}

const char * vd_model_text(const vd_model * model, const char * key) {
    const vd_entry * entry = vd_file_entry(&model->weights.file, key);
    return entry ? entry->text : NULL;
}

const char * vd_model_device(const vd_model * model) {
    return model->device.name;
}

int64_t vd_model_min_samples(const vd_model * model) {
    return model->architecture->min_samples;
}

int64_t vd_model_max_samples(const vd_model * model) {
    return model->architecture->max_samples;
}

bool vd_model_takes_masks(const vd_model * model) {
    return model->weights.takes_masks;
}

int32_t vd_model_batch(const vd_model * model, int64_t n_samples) {
    return vd_device_batch(&model->device, model->architecture, n_samples);
}
