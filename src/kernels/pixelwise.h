/* Kernels that make each output pixel from one input pixel, or from a small window of them. */
#pragma once

#include "kernels/functions.h"
#include "kernels/view.h"

enum { TASK_FLOATS = 16 << 10, FETCH_FLOATS = 1024 };

INLINE int64_t frames_per_task(const vd_view * out) {
    return vd_ceil_div(TASK_FLOATS, out->bands * out->channels);
}

INLINE vd_plan plan_frames(const vd_view * out) {
    return (vd_plan){out->clips * vd_ceil_div(out->frames, frames_per_task(out)), 0};
}

/* Declares `s`, and runs the next statement for each pixel of this task. */
#define EACH_TASK_PIXEL(out, index)                                                                \
    const span s = span_of(index, (out)->frames, frames_per_task(out));                            \
    for (int64_t frame = s.first; frame < s.first + s.count; frame++)                              \
        for (int64_t band = 0; band < (out)->bands; band++)
#define HERE(view) pixel(&job->view, s.clip, frame, band)

/* out = affine(in) * factor * gate + add, where the affine, the gate and `add` may be absent. */
INLINE void scale_row(float * out, const float * in, int64_t count, vd_affine affine, float factor,
                      const float * gate, const float * add) {
    EACH_VECTOR(c, n, count, {
        vec x = load(in + c, n);
        if (affine.scale) x = madd(x, load(affine.scale + c, n), load(affine.shift + c, n));
        x *= factor;
        if (gate) x *= load(gate + c, n);
        store(out + c, add ? x + load(add + c, n) : x, n);
    });
}

static vd_plan plan_map(void * job, int threads) {
    (void)threads;
    return plan_frames(&((vd_map_job *)job)->out);
}

static void map_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_map_job job = *(const vd_map_job *)untyped; /* a copy, which no store can change */
    const span s = span_of(index, job.out.frames, frames_per_task(&job.out));
    const int64_t ahead = FETCH_FLOATS / job.out.channels + 1; /* pixels */
#define FIRST(view) pixel(&job.view, s.clip, frame, 0)
#define AT(view) (view + band * job.view.band_step + c)
#define FETCH(view) fetch(AT(view), ahead * pitch(&job.view))
#define READ(view) (FETCH(view), load(AT(view), n))
    for (int64_t frame = s.first; frame < s.first + s.count; frame++) {
        float * out = FIRST(out);
        const float *in = FIRST(in), *gate = FIRST(gate), *add = FIRST(add);
        for (int64_t band = 0; band < job.out.bands; band++) {
            EACH_VECTOR(c, n, job.out.channels, {
                vec x = READ(in);
                const vec y = add ? READ(add) : splat(0);
                if (job.blend) {
                    x = madd(READ(gate), x - y, x + y);
                } else {
                    if (job.affine.scale)
                        x = madd(x, load(job.affine.scale + c, n), load(job.affine.shift + c, n));
                    x *= job.factor;
                    x = (gate ? x * READ(gate) : x) + y;
                }
                FETCH(out), store(AT(out), x, n);
            });
            if (job.activation.function)
                activate(out + band * job.out.band_step, job.out.channels, job.activation);
        }
    }
#undef READ
#undef FETCH
#undef AT
#undef FIRST
}

/* The mean of (x - centre), or of its square. Summing in pieces keeps long rows accurate. */
INLINE float row_mean(const float * row, int64_t count, float centre, const bool square) {
    enum { PIECE = 32 * LANES };
    double total = 0;
    for (int64_t first = 0; first < count; first += PIECE) {
        vec sum = splat(0);
        EACH_VECTOR(c, n, vd_min(PIECE, count - first), {
            const vec x = keep_first(load(row + first + c, n) - centre, n);
            sum += square ? x * x : x;
        });
        total += sum_lanes(sum);
    }
    return (float)(total / count);
}

/* With `shared`, the affine has one value for the whole row. */
INLINE void norm_row(const vd_norm_job * job, const float * in, float * out, int64_t count,
                     const bool shared) {
    const float mean = *in + row_mean(in, count, *in, false); /* exact for a constant */
    const float scale = 1 / sqrtf(row_mean(in, count, mean, true) + job->epsilon);
    const vd_affine a = job->affine;
    EACH_VECTOR(c, n, count,
                store(out + c,
                      madd((load(in + c, n) - mean) * scale,
                           shared ? splat(*a.scale) : load(a.scale + c, n),
                           shared ? splat(*a.shift) : load(a.shift + c, n)),
                      n));
    activate(out, count, job->activation);
}

static vd_plan plan_channel_norm(void * job, int threads) {
    (void)threads;
    return plan_frames(&((vd_norm_job *)job)->out);
}

static void channel_norm_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_norm_job * job = untyped;
    EACH_TASK_PIXEL (&job->out, index) norm_row(job, HERE(in), HERE(out), job->out.channels, false);
}

static vd_plan plan_max_pool(void * job, int threads) {
    (void)threads;
    return plan_frames(&((vd_max_pool_job *)job)->out);
}

static void max_pool_task(const void * untyped, int64_t index, float * scratch) {
    (void)scratch;
    const vd_max_pool_job * job = untyped;
    const vd_view in = job->in;
    const vd_extent window = job->window;
    const int64_t ahead =
        vd_round_up(vd_ceil_div(FETCH_FLOATS, in.bands * in.channels), window.frames) *
        in.frame_step;
    const int32_t bits = job->magnitude ? INT32_MAX : -1;
    EACH_TASK_PIXEL (&job->out, index) {
        const float * first = pixel(&in, s.clip, frame * window.frames, band * window.bands);
        float * out = HERE(out);
        fetch_row(out, in.channels, FETCH_FLOATS);
        EACH_VECTOR(c, n, in.channels, {
            vec best = splat(-INFINITY);
            for (int i = 0; i < window.frames; i++)
                for (int j = 0; j < window.bands; j++) {
                    const float * x = first + i * in.frame_step + j * in.band_step + c;
                    fetch(x, ahead);
                    best = larger(best, (vec)((ivec)load(x, n) & bits));
                }
            store(out + c, best, n);
        });
    }
}
