#include "frontend/frontend.h"

#include "frontend/mel.h"

#include <float.h>
#include <string.h>

enum { KALDI, SPEECHBRAIN, WAVEFORM };
static const char * const KINDS[] = {"kaldi", "speechbrain", "waveform", NULL};

/* What is done around the filterbank. Every kind subtracts each band's mean over time. */
typedef struct {
    vd_filterbank bank;
    int padding; /* zeros at each end */
    float range; /* values are raised to the clip's maximum less this; 0: not at all */
} features;

static void standardise(float * samples, int64_t count) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) sum += samples[i];
    const double mean = sum / count;
    for (int64_t i = 0; i < count; i++) squares += (samples[i] - mean) * (samples[i] - mean);
    const double scale = 1 / sqrt(squares / count + 1e-7);
    for (int64_t i = 0; i < count; i++) samples[i] = (float)((samples[i] - mean) * scale);
}

static vd_node * waveform(vd_graph * g) {
    const bool normalize = vd_option(g, "frontend.normalize", 0, 1);
    const int64_t count = g->n_samples;
    float * samples;
    vd_node * x = vd_input(g, GGML_TYPE_F32, (int64_t[]){1, 1, count, g->n_clips}, &samples);
    for (int i = 0; i < g->n_clips && !g->loading; i++) {
        memcpy(samples + i * count, g->clips[i].samples, g->clips[i].n_samples * sizeof(float));
        if (normalize) standardise(samples + i * count, g->clips[i].n_samples);
    }
    return vd_set_lengths(g, x, NULL, 0, 1);
}

static void limit_range(float * values, int64_t count, float range) {
    float peak = -INFINITY;
    for (int64_t i = 0; i < count; i++) peak = values[i] > peak ? values[i] : peak;
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] < peak - range ? peak - range : values[i];
}

static void subtract_means(vd_graph * g, float * values, int64_t frames, int bands) {
    double * means = vd_alloc_zeros(&g->arena, &g->escape, bands * sizeof *means);
    for (int64_t t = 0; t < frames; t++)
        for (int i = 0; i < bands; i++) means[i] += values[t * bands + i];
    for (int i = 0; i < bands; i++) means[i] /= frames;
    for (int64_t t = 0; t < frames; t++)
        for (int i = 0; i < bands; i++)
            values[t * bands + i] = (float)(values[t * bands + i] - means[i]);
}

static void compute(vd_graph * g, const features * f, const vd_clip * clip, int64_t frames,
                    float * out) {
    vd_filterbank_job job = {&f->bank, clip->samples, out, frames};
    if (f->padding) {
        float * padded = vd_alloc_zeros(&g->arena, &g->escape,
                                        (clip->n_samples + 2 * f->padding) * sizeof(float));
        memcpy(padded + f->padding, clip->samples, clip->n_samples * sizeof(float));
        job.samples = padded;
    }
    const vd_kernel * kernel = &g->device->kernels->filterbank;
    const vd_plan plan = kernel->plan(&job, vd_pool_threads(g->pool));
    vd_parallel(
        g->pool, kernel->task, &job, plan,
        vd_alloc(&g->arena, &g->escape, vd_pool_scratch(g->pool, plan.scratch) * sizeof(float)));
    if (f->range) limit_range(out, frames * f->bank.n_bands, f->range);
    subtract_means(g, out, frames, f->bank.n_bands);
}

static features kaldi(vd_graph * g) {
    features f = {vd_mel_filterbank(g, VD_KALDI_MELS)};
    f.bank.remove_mean = true;
    f.bank.floor = FLT_EPSILON;
    f.bank.log_scale = 1;
    return f;
}

static features speechbrain(vd_graph * g) {
    features f = {vd_mel_filterbank(g, VD_SPEECHBRAIN_MELS)};
    f.bank.floor = 1e-10f;
    f.bank.log_scale = (float)(10 / log(10)); /* decibels */
    f.padding = f.bank.frame_length / 2;
    f.range = (float)vd_option(g, "frontend.top_db", 1, 1000);
    return f;
}

vd_node * vd_frontend(vd_graph * g) {
    vd_option(g, "frontend.sample_rate", VD_SAMPLE_RATE, VD_SAMPLE_RATE);
    const int kind = vd_choice(g, "frontend.kind", KINDS);
    if (kind == WAVEFORM) return waveform(g);
    const features f = kind == KALDI ? kaldi(g) : speechbrain(g);
    const int64_t offset = 2 * f.padding - f.bank.frame_length + f.bank.frame_shift;
    for (int i = 0; i < g->n_clips; i++)
        if (g->clips[i].n_samples + offset < f.bank.frame_shift)
            vd_fail(&g->escape, VD_BAD_INPUT, "the clip is shorter than one frame");
    const int64_t frames = (g->n_samples + offset) / f.bank.frame_shift;
    float * values;
    vd_node * x =
        vd_input(g, GGML_TYPE_F32, (int64_t[]){f.bank.n_bands, 1, frames, g->n_clips}, &values);
    vd_set_lengths(g, x, NULL, offset, f.bank.frame_shift);
    for (int i = 0; i < g->n_clips && !g->loading; i++)
        compute(g, &f, &g->clips[i], vd_length(g, x, i), values + i * frames * f.bank.n_bands);
    vd_stage(g, "fbank", x);
    return x;
}

vd_node * vd_frontend_image(vd_graph * g) {
    vd_node * x = vd_frontend(g);
    return ggml_reshape_4d(g->ctx, x, 1, x->ne[VD_CHANNELS], x->ne[VD_FRAMES], x->ne[VD_CLIPS]);
}
