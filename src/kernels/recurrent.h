/* The recurrence of an LSTM or GRU layer. A task takes one direction of several clips, which share
 * each pass over the recurrent weights. */
#pragma once

#include "kernels/gemm.h"
#include "kernels/view.h"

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

static vd_plan plan_recurrent(void * untyped, int threads) {
    vd_recurrent_job * job = untyped;
    const vd_matrix * m = job->recurrent;
    job->block = even_block(job->in.clips, job->directions, MAX_CLIPS_TOGETHER, threads);
    return (vd_plan){job->directions * vd_ceil_div(job->in.clips, job->block),
                     multiply_scratch(m, job->block) + job->block * (2 * m->depth + m->outputs)};
}

static void recurrent_task(const void * untyped, int64_t index, float * scratch) {
    const vd_recurrent_job * job = untyped;
    const span clips = span_of(index, job->in.clips, job->block);
    const int64_t direction = clips.clip;
    const vd_matrix * m = &job->recurrent[direction];
    const int64_t width = m->depth, gates = m->outputs;
    float * states = scratch + multiply_scratch(m, job->block);
    float *cells = states + job->block * width, *recurrent = cells + job->block * width;
    memset(states, 0, 2 * job->block * width * sizeof(float));
    const product step = {clips.count, states,
                          width,       recurrent,
                          gates,       .bias = job->bias ? job->bias + direction * gates : NULL};

    for (int64_t t = 0; t < job->in.frames; t++) {
        const int64_t frame = direction ? job->in.frames - 1 - t : t;
        multiply(m, &step, scratch);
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
