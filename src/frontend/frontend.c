#include "frontend/frontend.h"

#include "frontend/mel.h"
#include "layers/form.h"

#include <float.h>
#include <string.h>

enum { KALDI, SPEECHBRAIN, NEMO, REDIMNET, WAVEFORM };
static const char * const KINDS[] = {"kaldi", "speechbrain", "nemo", "redimnet", "waveform", NULL};

/* What is done around the filterbank. Every kind subtracts each band's mean over time. */
typedef struct {
    vd_filterbank bank;
    bool standardise;   /* the samples */
    double preemphasis; /* of the whole clip; the bank's is within each frame */
    bool reflect;       /* it takes the second sample for the one before the first, not zero */
    int padding;        /* zeros at each end */
    bool drop_last;     /* frame */
    float range;        /* values are raised to the clip's maximum less this; 0: not at all */
    bool unit_variance; /* of each band */
} features;

typedef struct {
    double mean, variance;
} moments;

static moments moments_of(const float * samples, int64_t count) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) sum += samples[i];
    const double mean = sum / count;
    for (int64_t i = 0; i < count; i++) squares += (samples[i] - mean) * (samples[i] - mean);
    return (moments){mean, squares / count};
}

static void standardise(float * samples, int64_t count) {
    const moments m = moments_of(samples, count);
    const double scale = 1 / sqrt(m.variance + 1e-7);
    for (int64_t i = 0; i < count; i++) samples[i] = (float)((samples[i] - m.mean) * scale);
}

static vd_node * waveform(vd_graph * g) {
    const bool normalize = vd_option(g, "frontend.normalize", 0, 1);
    const int64_t count = g->n_samples;
    const int64_t ne[] = {1, 1, count, g->n_clips};
    if (!normalize && vd_is_fused(g)) return vd_input(g, GGML_TYPE_F32, ne, NULL);
    float * samples;
    vd_node * x = vd_input(g, GGML_TYPE_F32, ne, &samples);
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

static void divide_by_deviations(vd_graph * g, float * values, int64_t frames, int bands) {
    double * scales = vd_alloc_zeros(&g->arena, &g->escape, bands * sizeof *scales);
    for (int64_t t = 0; t < frames; t++)
        for (int i = 0; i < bands; i++) scales[i] += values[t * bands + i] * values[t * bands + i];
    for (int i = 0; i < bands; i++)
        scales[i] = 1 / (sqrt(scales[i] / vd_max(frames - 1, 1)) + 1e-5);
    for (int64_t t = 0; t < frames; t++)
        for (int i = 0; i < bands; i++) values[t * bands + i] *= (float)scales[i];
}

/* The samples that the frames are cut from. */
static const float * prepared(vd_graph * g, const features * f, const vd_clip * clip) {
    if (!f->padding) return clip->samples;
    const float * x = clip->samples;
    const int64_t count = clip->n_samples;
    const moments m = f->standardise ? moments_of(x, count) : (moments){0};
    const double scale = f->standardise ? 1 / (sqrt(m.variance) + 1e-8) : 1;
    float * padded = vd_alloc_zeros(&g->arena, &g->escape, (count + 2 * f->padding) * sizeof *x);
    float * y = padded + f->padding;
    y[0] = (float)((x[0] - m.mean - f->preemphasis * (f->reflect ? x[1] - m.mean : 0)) * scale);
    for (int64_t i = 1; i < count; i++)
        y[i] = (float)((x[i] - m.mean - f->preemphasis * (x[i - 1] - m.mean)) * scale);
    return padded;
}

static void compute(vd_graph * g, const features * f, const vd_clip * clip, int64_t frames,
                    float * out) {
    vd_filterbank_job job = {&f->bank, prepared(g, f, clip), out, frames};
    const vd_kernel * kernel = &g->device->kernels->filterbank;
    const vd_plan plan = kernel->plan(&job, vd_pool_threads(g->pool));
    vd_parallel(
        g->pool, kernel->task, &job, plan,
        vd_alloc(&g->arena, &g->escape, vd_pool_scratch(g->pool, plan.scratch) * sizeof(float)));
    if (f->range) limit_range(out, frames * f->bank.n_bands, f->range);
    subtract_means(g, out, frames, f->bank.n_bands);
    if (f->unit_variance) divide_by_deviations(g, out, frames, f->bank.n_bands);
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

/* A stored filterbank, after a pre-emphasis of the whole clip. */
static features stored(vd_graph * g, double scale) {
    features f = {vd_stored_filterbank(g, scale)};
    f.preemphasis = f.bank.preemphasis;
    f.bank.preemphasis = 0;
    f.bank.log_scale = 1;
    return f;
}

/* ln(energy + 2^-24), less a constant. Near zero, quiet bands keep more of their precision. */
static features nemo(vd_graph * g) {
    features f = stored(g, 1 << 12);
    f.bank.offset = f.bank.floor = 1;
    f.padding = f.bank.frame_length / 2;
    f.drop_last = f.unit_variance = true;
    return f;
}

/* ln(energy + 1e-8), where powers and energies are held to [1e-8, 1e8]. */
static features redimnet(vd_graph * g) {
    features f = stored(g, 1);
    f.bank.bin_floor = 1e-8, f.bank.ceiling = 1e8f;
    f.bank.offset = 1e-8f, f.bank.floor = 2e-8f;
    f.standardise = vd_option(g, "frontend.normalize", 0, 1);
    f.reflect = true;
    f.padding = f.bank.frame_shift / 2;
    return f;
}

static features (*const FEATURES[])(vd_graph *) = {kaldi, speechbrain, nemo, redimnet};

vd_node * vd_frontend(vd_graph * g) {
    vd_option(g, "frontend.sample_rate", VD_SAMPLE_RATE, VD_SAMPLE_RATE);
    const int kind = vd_choice(g, "frontend.kind", KINDS);
    if (kind == WAVEFORM) return waveform(g);
    const features f = FEATURES[kind](g);
    const int64_t offset = 2 * f.padding - f.bank.frame_length + !f.drop_last * f.bank.frame_shift;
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
