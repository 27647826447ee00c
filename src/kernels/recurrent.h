/* An LSTM or GRU layer. A task takes one direction of several clips, which share each pass over the
 * weights. It projects its input a few frames at a time, so that the gates never leave the cache.
 */
#pragma once

#include "kernels/conv.h"

enum { MAX_CLIPS_TOGETHER = 2 * TILE_ROWS, PROJECTED_ROWS = 16 * TILE_ROWS };

/* Short loops, so that the CPU overlaps their turns. `gates` is overwritten. */
INLINE void lstm_step(const bool rough, const float * in, float * gates, int64_t width,
                      float * cell, float * state) {
#define GATE(i) (gates + (i)*width + c)
    for (int i = 0; i < 4; i++) /* exp(-x) for a sigmoid, exp(2 x) for a tanh */
        EACH_VECTOR(c, n, width, {
            const vec sum = load(in + i * width + c, n) + load(GATE(i), n);
            store(GATE(i), exponential_at(rough, sum, i == 2 ? 2.f : -1.f), n);
        });
#define GATED_TANH(gate, e) (((e)-1) / madd(load(GATE(gate), n), (e) + 1, (e) + 1))
    EACH_VECTOR(c, n, width,
                store(cell + c,
                      load(cell + c, n) / (1 + load(GATE(1), n)) + GATED_TANH(0, load(GATE(2), n)),
                      n));
    EACH_VECTOR(c, n, width, store(GATE(2), exponential_at(rough, load(cell + c, n), 2), n));
    EACH_VECTOR(c, n, width, store(state + c, GATED_TANH(3, load(GATE(2), n)), n));
#undef GATED_TANH
#undef GATE
}

INLINE void gru_step(const float * in, const float * recurrent, int64_t width, float * state) {
#define GATE(i) (load(in + i * width + c, n) + load(recurrent + i * width + c, n))
    EACH_VECTOR(c, n, width, {
        const vec fresh = hyperbolic_tangent(madd(
            sigmoid(GATE(0)), load(recurrent + 2 * width + c, n), load(in + 2 * width + c, n)));
        store(state + c, madd(sigmoid(GATE(1)), load(state + c, n) - fresh, fresh), n);
    });
#undef GATE
}

/* A linear layer on up to `rows` rows, which a task runs by itself. Its input, its output and its
 * scratch memory follow one another. */
typedef struct {
    vd_conv_job job;
    float * scratch;
    int64_t floats;
} linear;

static linear plan_linear(const vd_filter * f, const float * biases, int64_t direction,
                          int64_t rows, float * memory) {
    const int64_t inputs = f->geometry.inputs, gates = f->geometry.outputs;
    const int64_t out = vd_round_up(rows * inputs, LANES),
                  spare = out + vd_round_up(rows * gates, LANES);
    linear l = {{.in = {memory, inputs, 1, rows, 1, .frame_step = inputs},
                 .out = {NULL, gates, 1, rows, 1, .frame_step = gates},
                 .filter = *f,
                 .bias = biases ? biases + direction * gates : NULL}};
    l.floats = spare + vd_round_up(plan_conv(&l.job, 1).scratch, LANES);
    if (memory) l.job.out.data = memory + out, l.scratch = memory + spare;
    return l;
}

static void run_linear(linear * l, int64_t rows) {
    l->job.in.frames = l->job.out.frames = rows;
    for (int64_t i = 0; i * l->job.block < rows; i++) conv_task(&l->job, i, l->scratch);
}

static vd_plan plan_recurrent(void * untyped, int threads) {
    vd_recurrent_job * job = untyped;
    job->block = even_block(job->in.clips, job->directions, MAX_CLIPS_TOGETHER, threads);
    int64_t floats = 0;
    for (int d = 0; d < job->directions; d++)
        floats =
            vd_max(floats, plan_linear(&job->input[d], NULL, d, PROJECTED_ROWS, NULL).floats +
                               plan_linear(&job->recurrent[d], NULL, d, job->block, NULL).floats);
    return (vd_plan){job->directions * vd_ceil_div(job->in.clips, job->block),
                     floats + job->block * job->recurrent->geometry.inputs};
}

INLINE void copy_row(float * to, const float * from, int64_t count) {
    EACH_VECTOR(c, n, count, store(to + c, load(from + c, n), n));
}

static void recurrent_task(const void * untyped, int64_t index, float * scratch) {
    const vd_recurrent_job * job = untyped;
    const span clips = span_of(index, job->in.clips, job->block);
    const int64_t direction = clips.clip, frames = job->in.frames, inputs = job->in.channels;
    linear input =
        plan_linear(&job->input[direction], job->input_bias, direction, PROJECTED_ROWS, scratch);
    linear step = plan_linear(&job->recurrent[direction], job->bias, direction, job->block,
                              scratch + input.floats);
    const int64_t width = step.job.in.channels, gates = step.job.out.channels,
                  together = PROJECTED_ROWS / clips.count;
    float *states = step.job.in.data, *cells = states + step.floats;
    memset(states, 0, clips.count * width * sizeof(float));
    memset(cells, 0, clips.count * width * sizeof(float));
#define AT(view, i, t) pixel(&job->view, clips.first + (i), direction ? frames - 1 - (t) : (t), 0)
    const int64_t onward = direction ? -together : together;

    for (int64_t t = 0; t < frames; t++) {
        if (t % together == 0) {
            const int64_t rows = vd_min(together, frames - t) * clips.count;
            for (int64_t row = 0; row < rows; row++)
                copy_row(input.job.in.data + row * inputs,
                         AT(in, row % clips.count, t + row / clips.count), inputs);
            run_linear(&input, rows);
        }
        run_linear(&step, clips.count);
        const float * in = input.job.out.data + t % together * clips.count * gates;
        for (int64_t i = 0; i < clips.count; i++, in += gates) {
            float *state = states + i * width, *out = AT(out, i, t) + direction * width;
            fetch_row(AT(in, i, t), inputs, onward * job->in.frame_step);
            fetch_row(out, width, (direction ? -1 : 1) * job->out.frame_step);
            float *own = step.job.out.data + i * gates, *cell = cells + i * width;
            if (job->cell == VD_GRU)
                gru_step(in, own, width, state);
            else if (step.job.filter.matrix.precision == VD_EXACT)
                lstm_step(false, in, own, width, cell, state);
            else
                lstm_step(true, in, own, width, cell, state);
            copy_row(out, state, width);
        }
    }
#undef AT
}
