/* Multi-head attention. A task takes one head of one clip: its keys and values are packed as
 * weights, and only a block of queries has scores at any time. */
#pragma once

#include "kernels/gemm.h"
#include "kernels/pixelwise.h"

enum { QUERIES_AT_ONCE = 8 * TILE_ROWS };

/* Replaces x by exp(scale * (x - its maximum)), and returns the sum. The row has whole vectors. */
INLINE float exponentiate(const bool rough, float * row, int64_t count, float scale) {
    for (int64_t c = count; c % LANES; c++) row[c] = -INFINITY;
    vec peaks = splat(-INFINITY), sum = splat(0);
    for (int64_t c = 0; c < count; c += LANES) peaks = larger(peaks, load(row + c, LANES));
    const float peak = largest_lane(peaks);
    for (int64_t c = 0; c < count; c += LANES) {
        const vec weight = exponential_at(rough, load(row + c, LANES) - peak, scale);
        store(row + c, weight, LANES);
        sum += weight;
    }
    return sum_lanes(sum);
}

INLINE vd_matrix matrix_for(const vd_attention_job * job, float * packed, int64_t outputs,
                            int64_t depth) {
    vd_matrix m = matrix_of(outputs, depth, job->precision);
    m.packed = packed;
    return m;
}

static vd_plan plan_attention(void * untyped, int threads) {
    (void)threads;
    const vd_attention_job * job = untyped;
    const int64_t frames = job->out.frames, width = job->out.channels / job->heads;
    const vd_matrix keys = matrix_for(job, NULL, frames, width),
                    values = matrix_for(job, NULL, width, frames);
    return (vd_plan){job->out.clips * job->heads, packed_floats(&keys) + packed_floats(&values) +
                                                      QUERIES_AT_ONCE * vd_round_up(frames, LANES) +
                                                      multiply_scratch(&keys, QUERIES_AT_ONCE) +
                                                      multiply_scratch(&values, QUERIES_AT_ONCE)};
}

static void attention_task(const void * untyped, int64_t index, float * scratch) {
    const vd_attention_job * job = untyped;
    const int64_t clip = index / job->heads, head = index % job->heads;
    const int64_t frames = job->out.frames, width = job->out.channels / job->heads;
    const int64_t step = vd_round_up(frames, LANES);
    const float scale = 1 / sqrtf(width);
#define HEAD(view, frame) (pixel(&job->view, clip, frame, 0) + head * width)
    const vd_matrix keys = matrix_for(job, scratch, frames, width);
    const vd_matrix values = matrix_for(job, keys.packed + packed_floats(&keys), width, frames);
    float *scores = values.packed + packed_floats(&values),
          *spare = scores + QUERIES_AT_ONCE * step;
    pack(&keys, HEAD(key, 0), job->key.frame_step, false);
    pack(&values, HEAD(value, 0), job->value.frame_step, true);

    for (int64_t first = 0; first < frames; first += QUERIES_AT_ONCE) {
        const int64_t count = vd_min(QUERIES_AT_ONCE, frames - first);
        float sums[QUERIES_AT_ONCE];
        multiply(&keys, &(product){count, HEAD(query, first), job->query.frame_step, scores, step},
                 spare);
        for (int64_t i = 0; i < count; i++) {
            float * row = scores + i * step;
            if (job->bias.channels)
                scale_row(row, pixel(&job->bias, 0, head, 0) + frames - 1 - (first + i), frames,
                          (vd_affine){0}, pixel(&job->gate, clip, first + i, 0)[head] / scale, NULL,
                          row);
            sums[i] = job->precision == VD_EXACT ? exponentiate(false, row, frames, scale)
                                                 : exponentiate(true, row, frames, scale);
        }
        multiply(&values, &(product){count, scores, step, HEAD(out, first), job->out.frame_step},
                 spare);
        for (int64_t i = 0; i < count; i++)
            scale_row(HEAD(out, first + i), HEAD(out, first + i), width, (vd_affine){0},
                      1 / sums[i], NULL, NULL);
    }
#undef HEAD
}
