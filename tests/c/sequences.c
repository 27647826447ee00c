/* Recurrence, attention and the filterbank. */
#include "harness.h"

#include <stdio.h>

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void check_direction(trial * t, const vd_recurrent_job * job, const float * input,
                            const float * weights, int64_t clip, int d) {
    enum { MOST = 70 };
    const int64_t width = job->recurrent->geometry.inputs, gates = job->recurrent->geometry.outputs;
    const double allowed[] = {[VD_EXACT] = 2e-6, [VD_FAST] = 3e-4, [VD_INT8] = 0.03};
    double state[MOST] = {0}, cell[MOST] = {0}, x[4 * MOST], r[4 * MOST];
    for (int64_t step = 0; step < job->in.frames; step++) {
        const int64_t frame = d ? job->in.frames - 1 - step : step;
        for (int64_t i = 0; i < gates; i++) {
            x[i] = job->input_bias[d * gates + i];
            for (int64_t k = 0; k < job->in.channels; k++)
                x[i] += input[i * job->in.channels + k] * at(&job->in, clip, frame, 0, k, 0);
            r[i] = job->bias ? job->bias[d * gates + i] : 0;
            for (int64_t k = 0; k < width; k++) r[i] += weights[i * width + k] * state[k];
        }
#define IN(gate) x[gate * width + c]
#define SUM(gate) (IN(gate) + r[gate * width + c])
        for (int64_t c = 0; c < width; c++) {
            if (job->cell == VD_LSTM) {
                cell[c] = sigmoid(SUM(1)) * cell[c] + sigmoid(SUM(0)) * tanh(SUM(2));
                state[c] = sigmoid(SUM(3)) * tanh(cell[c]);
            } else {
                state[c] =
                    (1 - sigmoid(SUM(1))) * tanh(IN(2) + sigmoid(SUM(0)) * r[2 * width + c]) +
                    sigmoid(SUM(1)) * state[c];
            }
            expect(t, at(&job->out, clip, frame, 0, d * width + c, 0), state[c],
                   allowed[vd_max(job->input[d].matrix.precision,
                                  job->recurrent[d].matrix.precision)]);
        }
    }
}

/* The weights are scaled as in training, or the steps would magnify each other's rounding. */
static vd_filter random_linear(trial * t, int inputs, int outputs, const float ** weights) {
    float * values = random_floats(t, inputs * outputs);
    for (int i = 0; i < inputs * outputs; i++) values[i] /= sqrtf(inputs);
    return t->kernels->pack_filter(vd_linear(inputs, outputs), (vd_coefficients){*weights = values},
                                   t->precision, &t->arena, &t->arena, &t->escape);
}

void test_recurrent(trial * t) {
    vd_recurrent_job job = {.cell = SOMETIMES(t) ? VD_GRU : VD_LSTM};
    job.directions = ONE_OF(t, 1, 2);
    const int width = ONE_OF(t, 1, 7, 16, 33, 64, 70),
              gates = (job.cell == VD_LSTM ? 4 : 3) * width;
    const int clips = (int)between(t, 1, 14), frames = (int)between(t, 1, 10),
              inputs = ONE_OF(t, 1, 5, 60);
    DESCRIBE(t, "cell %d, width %d, %d clips", job.cell, width, clips);
    const float *input[2], *weights[2];
    for (int d = 0; d < job.directions; d++) {
        job.input[d] = random_linear(t, inputs, gates, &input[d]);
        job.recurrent[d] = random_linear(t, width, gates, &weights[d]);
    }
    job.input_bias = random_floats(t, job.directions * gates);
    if (job.cell == VD_GRU) job.bias = random_floats(t, job.directions * gates);
    job.in = random_view(t, inputs, 1, frames, clips);
    job.out = random_view(t, job.directions * width, 1, frames, clips);
    run(t, &t->kernels->recurrent, &job, &job.out);
    for (int clip = 0; clip < clips; clip++)
        for (int d = 0; d < job.directions; d++)
            check_direction(t, &job, input[d], weights[d], clip, d);
}

void test_attention(trial * t) {
    vd_attention_job job = {.heads = ONE_OF(t, 1, 3), .precision = t->precision};
    int width = ONE_OF(t, 1, 9, 16, 33, 64), frames = ONE_OF(t, 1, 5, 16, 47, 49, 65);
    if (between(t, 0, 19) == 0) job.heads = 1, width = 9, frames = 1025; /* two chunks of keys */
    const int clips = frames > 100 ? 1 : 2;
    DESCRIBE(t, "%d heads of %d, %d frames", job.heads, width, frames);
    vd_view * views[] = {&job.query, &job.key, &job.value, &job.out};
    for (int i = 0; i < 4; i++) *views[i] = random_view(t, job.heads * width, 1, frames, clips);
    if (SOMETIMES(t)) {
        job.bias = random_view(t, 2 * frames - 1, 1, job.heads, 1);
        job.gate = random_view(t, job.heads, 1, frames, clips);
    }
    run(t, &t->kernels->attention, &job, &job.out);
    double weights[1025], total = 0;
    EACH_VALUE (job.out) {
        const int64_t head = c / width;
        for (int key = 0; key < frames && c % width == 0; key++) {
            double dot = 0;
            for (int64_t k = c; k < c + width; k++)
                dot += at(&job.query, clip, frame, 0, k, 0) * at(&job.key, clip, key, 0, k, 0);
            weights[key] =
                exp(dot / sqrt(width) + at(&job.gate, clip, frame, 0, head, 0) *
                                            at(&job.bias, 0, head, 0, key - frame + frames - 1, 0));
            total = key ? total + weights[key] : weights[key];
        }
        double sum = 0;
        for (int key = 0; key < frames; key++)
            sum += weights[key] * at(&job.value, clip, key, 0, c, 0);
        expect(t, HERE(job.out, 0), sum / total, t->precision != VD_EXACT ? 2e-4 : 1e-6);
    }
}

void test_filterbank(trial * t) {
    enum { MOST = 512, BINS = 3 };
    const int n_fft = ONE_OF(t, 16, 18, 20, 64, 120, 400, MOST),
              frames = ONE_OF(t, 1, 7, 16, 17, 65);
    double window[MOST], roots[2 * MOST];
    const double weights[BINS] = {0.25, 1, 0.5};
    vd_band bands[19];
    vd_filterbank bank = {n_fft - ONE_OF(t, 0, 5),
                          11,
                          n_fft,
                          .preemphasis = 0.97,
                          .window = window,
                          .roots = roots,
                          .bands = bands,
                          .floor = 1e-3f,
                          .log_scale = 2};
    bank.remove_mean = SOMETIMES(t);
    bank.n_bands = (int)between(t, 1, VD_COUNT(bands));
    if (SOMETIMES(t)) bank.bin_floor = 0.5, bank.ceiling = 20, bank.offset = 0.1f;
    DESCRIBE(t, "%d points, %d frames", n_fft, frames);
    vd_fill_roots(roots, n_fft);
    for (int i = 0; i < n_fft; i++) window[i] = between(t, 1, 100) / 100.;
    for (int i = 0; i < bank.n_bands; i++) /* the first two have the first and the last bin */
        bands[i] = (vd_band){(int)between(t, i == 1 ? n_fft / 2 - 2 : 0, i ? n_fft / 2 - 2 : 0),
                             BINS, weights};
    const vd_view out = {
        random_floats(t, frames * bank.n_bands), bank.n_bands, 1, frames, 1, 0, bank.n_bands};
    vd_filterbank_job job = {&bank, random_floats(t, (frames - 1) * 11 + bank.frame_length),
                             out.data, frames};
    run(t, &t->kernels->filterbank, &job, &out);
    EACH_VALUE (out) {
        const float * x = job.samples + frame * 11;
        double mean = 0, energy = 0;
        for (int i = 0; i < bank.frame_length; i++)
            mean += bank.remove_mean * (double)x[i] / bank.frame_length;
        for (int bin = 0; bin < BINS; bin++) {
            double re = 0, im = 0;
            for (int i = 0; i < bank.frame_length; i++) {
                const double y = (x[i] - mean - 0.97 * (x[i ? i - 1 : 0] - mean)) * window[i];
                const double angle = 2 * VD_PI * (bands[c].first + bin) * i / n_fft;
                re += y * cos(angle), im += y * sin(angle);
            }
            energy += weights[bin] *
                      (bank.ceiling ? fmin(fmax(re * re + im * im, 0.5), 20) : re * re + im * im);
        }
        expect(t, HERE(out, 0),
               2 * log(fmax((bank.ceiling ? fmin(energy, 20) : energy) + bank.offset, 1e-3)), 3e-6);
    }
}
