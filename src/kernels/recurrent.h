/* An LSTM or GRU layer. A task takes one direction of several clips, which share each pass over the
 * weights. It projects its input a few frames at a time, so that the gates never leave the cache.
 */
#pragma once

#include "kernels/conv.h"

enum { MAX_CLIPS_TOGETHER = 2 * TILE_ROWS, PROJECTED_ROWS = 16 * TILE_ROWS };

/* The rows of one step, one for each clip. */
typedef struct {
    vd_view in, gates; /* what the input and the last state add to the gates */
    vd_view last, next;
    float * cells;
} step;

#define EACH_CELL(...)                                                                             \
    for (int64_t i = 0, width = s.next.channels; i < s.next.frames; i++)                           \
    EACH_VECTOR(c, n, width, __VA_ARGS__)
#define AT(view, gate) (s.view.data + i * s.view.frame_step + (gate)*width + c)
#define GATE(gate) (load(AT(in, gate), n) + load(AT(gates, gate), n))

/* Short loops, so that the CPU overlaps their turns. The gates are overwritten. */
INLINE void lstm_step(const bool rough, const step s) {
#define CELL (s.cells + i * width + c)
#define POWER(x, rate) exponential_at(rough, x, rate) /* -1 for a sigmoid, 2 for a tanh */
#define GATED_TANH(gate, e) (((e)-1) / madd(POWER(GATE(gate), -1), (e) + 1, (e) + 1))
    EACH_CELL(const vec e = POWER(GATE(2), 2); store(AT(gates, 0), GATED_TANH(0, e), n));
    EACH_CELL(store(CELL, load(CELL, n) / (1 + POWER(GATE(1), -1)) + load(AT(gates, 0), n), n));
    EACH_CELL(const vec e = POWER(load(CELL, n), 2); store(AT(next, 0), GATED_TANH(3, e), n));
#undef GATED_TANH
#undef POWER
#undef CELL
}

INLINE void gru_step(const step s) {
    EACH_CELL({
        const vec fresh =
            hyperbolic_tangent(madd(sigmoid(GATE(0)), load(AT(gates, 2), n), load(AT(in, 2), n)));
        store(AT(next, 0), madd(sigmoid(GATE(1)), load(AT(last, 0), n) - fresh, fresh), n);
    });
}
#undef GATE
#undef AT
#undef EACH_CELL

INLINE vd_view rows_of(float * data, int64_t channels, int64_t count, int64_t row_step) {
    return (vd_view){data, channels, 1, count, 1, .frame_step = row_step};
}

/* A linear layer on up to `rows` rows, which a task runs by itself. */
typedef struct {
    vd_conv_job job;
    int64_t scratch, results; /* floats */
} linear;

static linear plan_linear(const vd_filter * f, const float * biases, int64_t direction,
                          int64_t rows) {
    const int64_t inputs = f->geometry.inputs, gates = f->geometry.outputs;
    linear l = {{.in = rows_of(NULL, inputs, rows, inputs),
                 .out = rows_of(NULL, gates, rows, gates),
                 .filter = *f,
                 .bias = biases ? biases + direction * gates : NULL}};
    l.scratch = vd_round_up(plan_conv(&l.job, 1).scratch, LANES);
    l.results = vd_round_up(rows * gates, LANES);
    return l;
}

static void run_linear(linear * l, vd_view in, float * out, float * scratch) {
    l->job.in = in, l->job.out.frames = in.frames, l->job.out.data = out;
    for (int64_t i = 0; i * l->job.block < in.frames; i++) conv_task(&l->job, i, scratch);
}

/* The frames of each clip that are projected at once. */
INLINE int64_t projected_frames(const vd_recurrent_job * job) {
    return vd_round_up(PROJECTED_ROWS / vd_min(job->block, job->in.clips), TILE_ROWS);
}

static vd_plan plan_recurrent(void * untyped, int threads) {
    vd_recurrent_job * job = untyped;
    job->block = even_block(job->in.clips, job->directions, MAX_CLIPS_TOGETHER, threads);
    int64_t floats = 0;
    for (int d = 0; d < job->directions; d++) {
        const linear input = plan_linear(&job->input[d], NULL, d, projected_frames(job)),
                     state = plan_linear(&job->recurrent[d], NULL, d, job->block);
        floats = vd_max(floats, vd_max(input.scratch, state.scratch) + job->block * input.results +
                                    state.results);
    }
    return (vd_plan){job->directions * vd_ceil_div(job->in.clips, job->block),
                     floats + job->block * job->recurrent->geometry.inputs};
}

static void recurrent_task(const void * untyped, int64_t index, float * scratch) {
    const vd_recurrent_job * job = untyped;
    const span clips = span_of(index, job->in.clips, job->block);
    const int64_t direction = clips.clip, frames = job->in.frames, together = projected_frames(job);
    linear input = plan_linear(&job->input[direction], job->input_bias, direction, together),
           state = plan_linear(&job->recurrent[direction], job->bias, direction, job->block);
    const int64_t width = state.job.in.channels, gates = state.job.out.channels,
                  onward = direction ? -1 : 1;
    float *projected = scratch + vd_max(input.scratch, state.scratch),
          *own = projected + clips.count * input.results, *cells = own + state.results;
    memset(cells, 0, clips.count * width * sizeof(float));
    step s = {.gates = rows_of(own, gates, clips.count, gates),
              .next = rows_of(cells, width, clips.count, width), /* zeros, for the first state */
              .cells = cells};

    for (int64_t done = 0; done < frames; done += together) {
        const int64_t count = vd_min(together, frames - done),
                      first = direction ? frames - done - count : done;
#define AT(view, i, t) pixel(&job->view, clips.first + (i), first + (t), 0)
        for (int64_t i = 0; i < clips.count; i++)
            run_linear(&input, rows_of(AT(in, i, 0), job->in.channels, count, job->in.frame_step),
                       projected + i * input.results, scratch);
        for (int64_t t = direction ? count - 1 : 0; 0 <= t && t < count; t += onward) {
            s.in = rows_of(projected + t * gates, gates, clips.count, input.results);
            s.last = s.next;
            s.next =
                rows_of(AT(out, 0, t) + direction * width, width, clips.count, job->out.clip_step);
            for (int64_t i = 0; i < clips.count; i++) {
                fetch_row(AT(in, i, t), job->in.channels, onward * together * job->in.frame_step);
                fetch_row(AT(out, i, t) + direction * width, width, onward * job->out.frame_step);
            }
            run_linear(&state, s.last, own, scratch);
            if (job->cell == VD_GRU)
                gru_step(s);
            else if (state.job.filter.matrix.precision == VD_EXACT)
                lstm_step(false, s);
            else
                lstm_step(true, s);
        }
#undef AT
    }
}
