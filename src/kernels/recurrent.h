/* The recurrence of an LSTM or GRU layer. A task takes one direction of several clips, which share
 * each pass over the recurrent weights. */
#pragma once

#include "kernels/conv.h"

enum { MAX_CLIPS_TOGETHER = 2 * TILE_ROWS };

/* sigmoid(a) tanh(b), with one division. */
INLINE vec gated_tanh(vec a, vec b) {
    const vec e = exponential(b + b);
    return (e - 1) / madd(exponential(-a), e + 1, e + 1);
}

INLINE void lstm_step(const float * in, const float * recurrent, int64_t width, float * cell,
                      float * state) {
#define GATE(i) (load(in + i * width + c, n) + load(recurrent + i * width + c, n))
    EACH_VECTOR(
        c, n, width,
        store(cell + c,
              load(cell + c, n) / (1 + exponential(-GATE(1))) + gated_tanh(GATE(0), GATE(2)), n));
    EACH_VECTOR(c, n, width, store(state + c, gated_tanh(GATE(3), load(cell + c, n)), n));
}

INLINE void gru_step(const float * in, const float * recurrent, int64_t width, float * state) {
    EACH_VECTOR(c, n, width, {
        const vec fresh = hyperbolic_tangent(madd(
            sigmoid(GATE(0)), load(recurrent + 2 * width + c, n), load(in + 2 * width + c, n)));
        store(state + c, madd(sigmoid(GATE(1)), load(state + c, n) - fresh, fresh), n);
    });
#undef GATE
}

/* One step's product, with a frame for each clip, as yet without its memory. */
static vd_plan plan_step(const vd_recurrent_job * job, int64_t direction, int64_t clips,
                         vd_conv_job * step) {
    const vd_filter * f = &job->recurrent[direction];
    const int64_t width = f->geometry.inputs, gates = f->geometry.outputs;
    *step = (vd_conv_job){.in = {NULL, width, 1, clips, 1, .frame_step = width},
                          .out = {NULL, gates, 1, clips, 1, .frame_step = gates},
                          .filter = *f,
                          .bias = job->bias ? job->bias + direction * gates : NULL};
    return plan_conv(step, 1);
}

static vd_plan plan_recurrent(void * untyped, int threads) {
    vd_recurrent_job * job = untyped;
    job->block = even_block(job->in.clips, job->directions, MAX_CLIPS_TOGETHER, threads);
    vd_conv_job step;
    int64_t floats = 0;
    for (int d = 0; d < job->directions; d++)
        floats = vd_max(floats, plan_step(job, d, job->block, &step).scratch);
    return (vd_plan){job->directions * vd_ceil_div(job->in.clips, job->block),
                     vd_round_up(floats, LANES) +
                         job->block * (2 * step.in.channels + step.out.channels)};
}

static void recurrent_task(const void * untyped, int64_t index, float * scratch) {
    const vd_recurrent_job * job = untyped;
    const span clips = span_of(index, job->in.clips, job->block);
    const int64_t direction = clips.clip;
    vd_conv_job step;
    float * states =
        scratch + vd_round_up(plan_step(job, direction, clips.count, &step).scratch, LANES);
    const int64_t width = step.in.channels, gates = step.out.channels;
    float *cells = states + job->block * width, *recurrent = cells + job->block * width;
    memset(states, 0, 2 * job->block * width * sizeof(float));
    step.in.data = states, step.out.data = recurrent;

    for (int64_t t = 0; t < job->in.frames; t++) {
        const int64_t frame = direction ? job->in.frames - 1 - t : t;
        conv_task(&step, 0, scratch);
        for (int64_t i = 0; i < clips.count; i++) {
            const float * in = pixel(&job->in, clips.first + i, frame, 0) + direction * gates;
            fetch_row(in, gates, direction ? -job->in.frame_step : job->in.frame_step);
            float * state = states + i * width;
            if (job->cell == VD_LSTM)
                lstm_step(in, recurrent + i * gates, width, cells + i * width, state);
            else
                gru_step(in, recurrent + i * gates, width, state);
            float * out = pixel(&job->out, clips.first + i, frame, 0) + direction * width;
            EACH_VECTOR(c, n, width, store(out + c, load(state + c, n), n));
        }
    }
}
