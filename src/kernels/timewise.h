/* Kernels that reduce over time. A task takes a strip of channels of one band of one clip. */
#pragma once

#include "kernels/pixelwise.h"

enum { STRIP = 128, STRIP_VECTORS = STRIP / LANES, FRAMES_AT_ONCE = 16 };

typedef struct {
    int64_t clip, band, part; /* part: the output frame */
    int64_t first, channels;
    const float * in; /* at the strip's first channel and frame */
    int64_t step, frames;
    /* A frame weighs 1, or mask[frame], or exp(scores[frame] - peaks). */
    const float *mask, *scores;
    int64_t score_step;
    vec * peaks;
} strip;

INLINE vd_plan plan_strips(const vd_view * in, int64_t parts) {
    return (vd_plan){in->clips * parts * in->bands * vd_ceil_div(in->channels, STRIP), 0};
}

INLINE strip find_strip(const vd_view * in, int64_t parts, int64_t index) {
    const span channels = span_of(index, in->channels, STRIP);
    const int64_t band = channels.clip % in->bands, part = channels.clip / in->bands % parts;
    const int64_t clip = channels.clip / in->bands / parts;
    return (strip){clip,
                   band,
                   part,
                   channels.first,
                   channels.count,
                   .in = pixel(in, clip, 0, band) + channels.first,
                   .step = in->frame_step,
                   .frames = in->frames};
}

/* The weighted sum of (x - centres)^power, for power 0, 1 or 2; `centres` may be NULL.
 * Compensated sums of a few frames at a time keep minutes of frames accurate. */
INLINE void sum_frames(const strip * s, const int power, const vec * centres, vec * totals) {
    vec lost[STRIP_VECTORS];
    for (int i = 0; i < STRIP_VECTORS; i++) totals[i] = lost[i] = splat(0);
    for (int64_t first = 0; first < s->frames; first += FRAMES_AT_ONCE)
        EACH_VECTOR(c, n, s->channels, {
            const int64_t i = c / LANES, end = vd_min(first + FRAMES_AT_ONCE, s->frames);
            vec sum = lost[i];
            for (int64_t t = first; t < end; t++) {
                fetch(s->in + t * s->step + c, FRAMES_AT_ONCE * s->step);
                vec x = power ? load(s->in + t * s->step + c, n) : splat(1);
                if (centres) x -= centres[i];
                if (power == 2) x *= x;
                if (s->scores)
                    x *= exponential(load(s->scores + t * s->score_step + c, n) - s->peaks[i]);
                else if (s->mask)
                    x *= s->mask[t];
                sum += x;
            }
            const vec total = totals[i] + sum;
            lost[i] = sum - (total - totals[i]);
            totals[i] = total;
        });
}

/* Means, and sums of squared deviations from them, given the total weights. Counting from the first
 * frame makes the mean of a constant exact, which a norm would otherwise magnify. */
static void moments(const strip * s, const vec * weights, vec * means, vec * squares) {
    vec origins[STRIP_VECTORS] = {0};
    if (!s->mask) EACH_VECTOR(c, n, s->channels, origins[c / LANES] = load(s->in + c, n));
    sum_frames(s, 1, origins, means);
    for (int i = 0; i < STRIP_VECTORS; i++) means[i] = origins[i] + means[i] / weights[i];
    sum_frames(s, 2, means, squares);
}

INLINE void fill_strip(vec * values, float value) {
    for (int i = 0; i < STRIP_VECTORS; i++) values[i] = splat(value);
}

/* The same for equal weights, in one pass over memory. It is less exact where the first frame lies
 * many deviations from the mean. */
static void quick_moments(strip s, vec * means, vec * squares) {
    enum { CACHED_FRAMES = 48 };
    vec origins[STRIP_VECTORS] = {0}, sums[2][STRIP_VECTORS];
    EACH_VECTOR(c, n, s.channels, origins[c / LANES] = load(s.in + c, n));
    fill_strip(means, 0), fill_strip(squares, 0);
    const int64_t frames = s.frames;
    for (int64_t first = 0; first < frames; first += CACHED_FRAMES) {
        const strip part = {.channels = s.channels,
                            .in = s.in + first * s.step,
                            s.step,
                            vd_min(CACHED_FRAMES, frames - first)};
        sum_frames(&part, 1, origins, sums[0]), sum_frames(&part, 2, origins, sums[1]);
        for (int i = 0; i < STRIP_VECTORS; i++) means[i] += sums[0][i], squares[i] += sums[1][i];
    }
    for (int i = 0; i < STRIP_VECTORS; i++) {
        squares[i] = larger(squares[i] - means[i] * means[i] / (float)frames, splat(0));
        means[i] = origins[i] + means[i] / (float)frames;
    }
}

static vd_plan plan_mean(void * job, int threads) {
    (void)threads;
    return plan_strips(&((vd_mean_job *)job)->in, 1);
}

static void mean_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_mean_job * job = untyped;
    strip s = find_strip(&job->in, 1, index);
    vec sums[STRIP_VECTORS], whole[STRIP_VECTORS];
    fill_strip(whole, 0);
#define OUT (pixel(&job->out, s.clip, part, s.band) + s.first)
    for (int64_t part = 0; part < job->out.frames; part++) {
        s.in = pixel(&job->in, s.clip, part * job->run, s.band) + s.first;
        s.frames = vd_min(job->run, job->in.frames - part * job->run);
        sum_frames(&s, 1, NULL, sums);
        scale_row(OUT, (float *)sums, s.channels, (vd_affine){0}, 1.f / s.frames, NULL, NULL);
        for (int i = 0; i < STRIP_VECTORS; i++) whole[i] += sums[i];
    }
    for (int64_t part = 0; job->plus_whole && part < job->out.frames; part++)
        scale_row(OUT, (float *)whole, s.channels, (vd_affine){0}, 1.f / job->in.frames, NULL, OUT);
#undef OUT
}

static vd_plan plan_statistics(void * untyped, int threads) {
    (void)threads;
    const vd_statistics_job * job = untyped;
    return plan_strips(&job->in, job->out.frames);
}

static void statistics_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_statistics_job * job = untyped;
    strip s = find_strip(&job->in, job->out.frames, index);
    vec weights[STRIP_VECTORS], means[STRIP_VECTORS], squares[STRIP_VECTORS];
    vec peaks[STRIP_VECTORS];
    fill_strip(weights, s.frames);
    float correction = job->deviation.unbiased; /* taken from the weight, for the variance */
    if (job->scores.channels) {
        s.scores = pixel(&job->scores, s.clip, 0, s.band) + s.first;
        s.score_step = job->scores.frame_step;
        fill_strip(s.peaks = peaks, -INFINITY);
        for (int64_t t = 0; t < s.frames; t++)
            EACH_VECTOR(c, n, s.channels,
                        s.peaks[c / LANES] =
                            larger(s.peaks[c / LANES], load(s.scores + t * s.score_step + c, n)));
        sum_frames(&s, 0, NULL, weights);
    } else if (job->masks.channels) {
        s.mask = pixel(&job->masks, s.clip, s.part, 0);
        const float total = row_mean(s.mask, s.frames, 0, false) * s.frames + VD_EMPTY_WEIGHT;
        fill_strip(weights, total);
        correction *= row_mean(s.mask, s.frames, 0, true) * s.frames / total;
        while (s.frames > 1 && !s.mask[s.frames - 1]) s.frames--; /* its ends often weigh nothing */
        while (s.frames > 1 && !*s.mask) s.frames--, s.mask++, s.in += s.step;
    }
    moments(&s, weights, means, squares);

    float * out = pixel(&job->out, s.clip, s.part, s.band) + s.first;
    EACH_VECTOR(c, n, s.channels, {
        const vec variance = squares[c / LANES] /
                             (larger(weights[c / LANES] - correction, splat(0)) + VD_EMPTY_WEIGHT);
        store(out + c, means[c / LANES], n);
        store(out + job->in.channels + c,
              root(larger(variance + job->deviation.epsilon, splat(job->deviation.floor))), n);
    });
}

static vd_plan plan_time_norm(void * job, int threads) {
    (void)threads;
    return plan_strips(&((vd_norm_job *)job)->in, 1);
}

static void time_norm_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_norm_job * job = untyped;
    strip s = find_strip(&job->in, 1, index);
    if (s.step == 1 && job->out.frame_step ==
                           1) { /* a waveform: its frames fill vectors as channels otherwise do */
        norm_row(job, s.in, pixel(&job->out, s.clip, 0, 0), s.frames, true);
        return;
    }
    vec weights[STRIP_VECTORS], means[STRIP_VECTORS], scales[STRIP_VECTORS];
    fill_strip(weights, s.frames);
    if (job->precision == VD_EXACT)
        moments(&s, weights, means, scales);
    else
        quick_moments(s, means, scales);
    EACH_VECTOR(c, n, s.channels,
                scales[c / LANES] = load(job->affine.scale + s.first + c, n) /
                                    root(scales[c / LANES] / (float)s.frames + job->epsilon));
    const bool leaky = job->activation.function == VD_LEAKY; /* which then stays in registers */
    const float slope = leaky ? job->activation.parameter : 1;
    const int64_t out_step = job->out.frame_step;
    for (int64_t first = 0; first < s.frames; first += FRAMES_AT_ONCE) {
        const int64_t count = vd_min(FRAMES_AT_ONCE, s.frames - first);
        const float * in = s.in + first * s.step;
        float * out = pixel(&job->out, s.clip, first, s.band) + s.first;
        EACH_VECTOR(c, n, s.channels, {
            const vec mean = means[c / LANES], scale = scales[c / LANES],
                      shift = load(job->affine.shift + s.first + c, n);
            for (int64_t t = 0; t < count; t++) {
                fetch(in + t * s.step + c, FRAMES_AT_ONCE * s.step);
                const vec y = madd(load(in + t * s.step + c, n) - mean, scale, shift);
                store(out + t * out_step + c, larger(y, y * slope), n);
            }
        });
        for (int64_t t = 0; t < count && !leaky; t++)
            activate(out + t * out_step, s.channels, job->activation);
    }
}
