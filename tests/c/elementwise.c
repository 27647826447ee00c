/* The kernels without a matrix product. */
#include "harness.h"

#include <stdio.h>

static vd_view random_input(trial * t) {
    const int channels = ONE_OF(t, 1, 3, 8, 15, 16, 17, 60, 127, 128, 129, 530);
    const int bands = ONE_OF(t, 1, 1, 3), frames = ONE_OF(t, 3, 15, 16, 17, 33, 101),
              clips = ONE_OF(t, 1, 2);
    DESCRIBE(t, "%d channels, %d bands, %d frames", channels, bands, frames);
    return random_view(t, channels, bands, frames, clips);
}

static vd_view like(trial * t, vd_view v, int64_t frames) {
    return random_view(t, v.channels, v.bands, frames, v.clips);
}

void test_map(trial * t) {
    vd_map_job job = {random_input(t), .factor = 1};
    job.out = like(t, job.in, job.in.frames);
    job.blend = SOMETIMES(t);
    if (job.blend || SOMETIMES(t)) job.add = like(t, job.in, job.in.frames);
    if (job.blend || SOMETIMES(t)) job.gate = like(t, job.in, SOMETIMES(t) ? 1 : job.in.frames);
    if (!job.blend && SOMETIMES(t)) job.affine = random_affine(t, job.in.channels);
    if (!job.blend) job.factor = ONE_OF(t, 1, 8, 200); /* far into each function's tails */
    job.activation = random_activation(t);
    job.activation.rough = SOMETIMES(t);
    run(t, &t->kernels->map, &job, &job.out);
    EACH_VALUE (job.out) {
        const double x = HERE(job.in, 0), gate = HERE(job.gate, 1), add = HERE(job.add, 0);
        const double y = job.blend ? x * (1 + gate) + add * (1 - gate)
                                   : scaled(job.affine, c, x) * job.factor * gate + add;
        expect(t, HERE(job.out, 0), activated(job.activation, y),
               8e-7 * job.factor + 3e-5 * job.activation.rough);
    }
}

void test_norm(trial * t) {
    vd_norm_job job = {random_input(t), .epsilon = 1e-2f, .precision = t->precision};
    job.out = like(t, job.in, job.in.frames);
    job.affine = random_affine(t, job.in.channels);
    job.activation = random_activation(t);
    job.activation.rough = t->precision != VD_EXACT;
    const bool over_time = !SOMETIMES(t);
    run(t, over_time ? &t->kernels->time_norm : &t->kernels->channel_norm, &job, &job.out);
    const int64_t count = over_time ? job.in.frames : job.in.channels;
    EACH_VALUE (job.out) {
        double sum = 0, squares = 0;
        for (int64_t i = 0; i < count; i++) {
            const double x = at(&job.in, clip, over_time ? i : frame, band, over_time ? c : i, 0);
            sum += x, squares += x * x;
        }
        const double mean = sum / count,
                     deviation = sqrt(squares / count - mean * mean + job.epsilon);
        expect(
            t, HERE(job.out, 0),
            activated(job.activation, scaled(job.affine, c, (HERE(job.in, 0) - mean) / deviation)),
            job.activation.rough ? 5e-5 : 3e-6);
    }
}

void test_max_pool(trial * t) {
    vd_max_pool_job job = {random_input(t)};
    job.window = (vd_extent){(int)between(t, 1, job.in.bands), 3};
    job.magnitude = SOMETIMES(t);
    job.out = random_view(t, job.in.channels, job.in.bands / job.window.bands, job.in.frames / 3,
                          job.in.clips);
    run(t, &t->kernels->max_pool, &job, &job.out);
    EACH_VALUE (job.out) {
        double best = -INFINITY;
        for (int i = 0; i < 3 * job.window.bands; i++) {
            const double x =
                at(&job.in, clip, 3 * frame + i % 3, band * job.window.bands + i / 3, c, 0);
            best = fmax(best, job.magnitude ? fabs(x) : x);
        }
        expect(t, HERE(job.out, 0), best, 1e-30);
    }
}

void test_mean(trial * t) {
    vd_mean_job job = {random_input(t)};
    job.run = between(t, 1, job.in.frames + 1);
    job.out = like(t, job.in, vd_ceil_div(job.in.frames, job.run));
    job.plus_whole = SOMETIMES(t);
    run(t, &t->kernels->mean, &job, &job.out);
    EACH_VALUE (job.out) {
        const int64_t count = vd_min(job.run, job.in.frames - frame * job.run);
        double sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += at(&job.in, clip, frame * job.run + i, band, c, 0);
        double whole = 0;
        for (int64_t i = 0; job.plus_whole && i < job.in.frames; i++)
            whole += at(&job.in, clip, i, band, c, 0);
        expect(t, HERE(job.out, 0), sum / count + whole / job.in.frames, 5e-7);
    }
}

void test_statistics(trial * t) {
    vd_statistics_job job = {random_input(t), .deviation = {.epsilon = 1e-3f, .floor = 0.3f}};
    const int64_t channels = job.in.channels, frames = job.in.frames, kind = between(t, 0, 2);
    if (kind == 1)
        job.scores = like(t, job.in, frames);
    else
        job.deviation.unbiased = !SOMETIMES(t);
    if (kind == 2) { /* the first mask is empty */
        job.masks = random_view(t, frames, 1, 3, job.in.clips);
        EACH_VALUE (job.masks) {
            float * weight =
                job.masks.data + clip * job.masks.clip_step + frame * job.masks.frame_step + c;
            *weight = frame ? 0.5f + *weight / 4 : 0;
        }
    }
    job.out = random_view(t, 2 * channels, job.in.bands, kind == 2 ? 3 : 1, job.in.clips);
    run(t, &t->kernels->statistics, &job, &job.out);
    EACH_VALUE (job.out) {
        double total = 0, weights_squared = 0, sum = 0, squares = 0;
        for (int64_t i = 0; i < frames; i++) {
            const double w = exp(at(&job.scores, clip, i, band, c % channels, 0)) *
                             at(&job.masks, clip, frame, 0, i, 1);
            const double x = at(&job.in, clip, i, band, c % channels, 0);
            total += w, weights_squared += w * w, sum += w * x, squares += w * x * x;
        }
        const double mean = total ? sum / total : 0;
        const double variance = total
                                    ? (squares - sum * mean) /
                                          (total - job.deviation.unbiased * weights_squared / total)
                                    : 0;
        expect(t, HERE(job.out, 0), c < channels ? mean : sqrt(fmax(variance + 1e-3, 0.3)), 1e-6);
    }
}
