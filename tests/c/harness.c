#include "harness.h"

#include <stdio.h>
#include <string.h>

int64_t between(trial * t, int64_t low, int64_t high) {
    t->random = t->random * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)(t->random >> 33) % (high - low + 1);
}

float * random_floats(trial * t, int64_t count) {
    const int64_t room = vd_round_up(count, 16);
    float * values = (float *)vd_alloc(&t->arena, &t->escape, room * sizeof(float)) + room - count;
    for (int64_t i = 0; i < count; i++) values[i] = between(t, -99991, 99991) / 99991.f;
    return values;
}

static int64_t floats_in(const vd_view * v) {
    return (v->clips - 1) * v->clip_step + (v->frames - 1) * v->frame_step +
           (v->bands - 1) * v->band_step + v->channels;
}

vd_view random_view(trial * t, int64_t channels, int64_t bands, int64_t frames, int64_t clips) {
    const int64_t pitch = channels + (SOMETIMES(t) ? between(t, 1, 20) : 0);
    vd_view v = {NULL,
                 channels,
                 bands,
                 frames,
                 clips,
                 (bands > 1) * pitch,
                 (frames > 1) * bands * pitch,
                 (clips > 1) * frames * bands * pitch};
    v.data = random_floats(t, floats_in(&v));
    return v;
}

vd_affine random_affine(trial * t, int64_t channels) {
    const float * scale = random_floats(t, channels);
    return (vd_affine){scale, random_floats(t, channels)};
}

vd_activation random_activation(trial * t) {
    const vd_function function =
        SOMETIMES(t) ? VD_CLAMP : (vd_function)between(t, VD_IDENTITY, VD_SELU);
    return (vd_activation){function, function == VD_CLAMP && SOMETIMES(t) ? INFINITY : 0.3f};
}

static int64_t offset(const vd_view * v, int64_t clip, int64_t frame, int64_t band,
                      int64_t channel) {
    return clip * v->clip_step + frame * v->frame_step + band * v->band_step + channel;
}

double at(const vd_view * v, int64_t clip, int64_t frame, int64_t band, int64_t channel,
          double absent) {
    return v->channels ? v->data[offset(v, clip, frame, band, channel)] : absent;
}

double activated(vd_activation a, double x) {
    switch (a.function) {
    case VD_CLAMP: return fmin(fmax(x, 0), a.parameter);
    case VD_LEAKY: return x > 0 ? x : x * a.parameter;
    case VD_SIGMOID: return 1 / (1 + exp(-x));
    case VD_TANH: return tanh(x);
    case VD_SILU: return x / (1 + exp(-x));
    case VD_GELU: return x * (1 + erf(x / sqrt(2))) / 2;
    case VD_GELU_TANH: return x * (1 + tanh(sqrt(2 / VD_PI) * (x + 0.044715 * x * x * x))) / 2;
    case VD_SELU: return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * expm1(x));
    default: return x;
    }
}

double scaled(vd_affine affine, int64_t channel, double x) {
    return affine.scale ? x * affine.scale[channel] + affine.shift[channel] : x;
}

static void run_on(trial * t, const vd_kernel * kernel, void * job, int threads) {
    vd_pool * pool = vd_pool_start(threads);
    const vd_plan plan = kernel->plan(job, threads);
    /* One thread gets exactly what the plan asks for, filled with NaN. */
    const size_t size =
        (threads > 1 ? vd_pool_scratch(pool, plan.scratch) : plan.scratch) * sizeof(float);
    vd_parallel(pool, kernel->task, job, plan,
                memset(vd_alloc(&t->arena, &t->escape, size), 0xff, size));
    vd_pool_stop(pool);
}

void run(trial * t, const vd_kernel * kernel, void * job, const vd_view * out) {
    const size_t size = floats_in(out) * sizeof(float);
    float * before = memcpy(vd_alloc(&t->arena, &t->escape, size), out->data, size);
    float * wanted = memcpy(vd_alloc(&t->arena, &t->escape, size), out->data, size);
    run_on(t, kernel, job, 1);
    EACH_VALUE (*out) wanted[offset(out, clip, frame, band, c)] = (float)HERE(*out, 0);
    if (memcmp(wanted, out->data, size))
        vd_fail(&t->escape, VD_BAD_INPUT, "it wrote between the pixels");
    memcpy(out->data, before, size);
    run_on(t, kernel, job, (int)between(t, 2, 4));
    if (memcmp(wanted, out->data, size))
        vd_fail(&t->escape, VD_BAD_INPUT, "the threads changed the result");
}

void expect(trial * t, double found, double wanted, double allowed) {
    if (!(fabs(found - wanted) <= allowed))
        vd_fail(&t->escape, VD_BAD_INPUT, "found %.9g, wanted %.9g within %.2g", found, wanted,
                allowed);
    t->worst = fmax(t->worst, fabs(found - wanted) / allowed);
}
