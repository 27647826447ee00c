/* Log band energies of overlapping frames. Each lane of a vector holds another frame, so the FFT
 * is plain scalar code. */
#pragma once

#include "kernels/functions.h"
#include "kernels/view.h"

enum { FILTERBANK_BLOCK = 4 * LANES, HALF = LANES / 2, MAX_RADIX = 5 };

typedef double dvec __attribute__((vector_size(8 * HALF), may_alias));
typedef float half_vec __attribute__((vector_size(4 * HALF), may_alias));

typedef struct __attribute__((may_alias)) {
    dvec re, im;
} complex_vec;

INLINE complex_vec rotate(complex_vec z, const double * by) {
    return (complex_vec){z.re * by[0] - z.im * by[1], z.re * by[1] + z.im * by[0]};
}

INLINE int64_t radix_of(int64_t size) {
    return size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : size % 3 == 0 ? 3 : 5;
}

/* out = the DFT of in[0], in[stride], ... (`size` of them), by decimation in time. */
static void fft(const vd_filterbank * bank, const complex_vec * in, int64_t stride, int64_t size,
                complex_vec * out) {
    const int64_t radix = radix_of(size), part = size / radix;
    if (part > 1)
        for (int64_t i = 0; i < radix; i++)
            fft(bank, in + i * stride, stride * radix, part, out + i * part);
    const int64_t root_step = 4 * stride; /* doubles from one size-th root of unity to the next */
#define TERM(i)                                                                                    \
    (part > 1 ? rotate(out[k + (i)*part], bank->roots + (i)*k * root_step) : in[(i)*stride])
    for (int64_t k = 0; k < part; k++) {
        const complex_vec a = part > 1 ? out[k] : in[0];
        if (radix == 4) {
            const complex_vec b = TERM(1), c = TERM(2), d = TERM(3);
            const complex_vec even = {a.re + c.re, a.im + c.im}, odd = {b.re + d.re, b.im + d.im};
            const complex_vec less = {a.re - c.re, a.im - c.im},
                              turned = {b.im - d.im, d.re - b.re};
            out[k] = (complex_vec){even.re + odd.re, even.im + odd.im};
            out[k + part] = (complex_vec){less.re + turned.re, less.im + turned.im};
            out[k + 2 * part] = (complex_vec){even.re - odd.re, even.im - odd.im};
            out[k + 3 * part] = (complex_vec){less.re - turned.re, less.im - turned.im};
            continue;
        }
        complex_vec terms[MAX_RADIX];
        for (int64_t i = 1; i < radix; i++) terms[i] = TERM(i);
        for (int64_t j = 0; j < radix; j++) {
            complex_vec sum = a;
            for (int64_t i = 1, turn = j; i < radix; i++, turn += j - (turn + j >= radix) * radix) {
                const complex_vec term = rotate(terms[i], bank->roots + turn * part * root_step);
                sum.re += term.re, sum.im += term.im;
            }
            out[k + j * part] = sum;
        }
    }
#undef TERM
}

/* Half a vector of frames: `samples` and `energies` step by whole vectors. */
static void band_energies(const vd_filterbank * bank, const half_vec * samples, half_vec * energies,
                          dvec * signal) {
    const int64_t length = bank->frame_length, size = bank->n_fft / 2;
#define SAMPLE(i) __builtin_convertvector(samples[2 * (i)], dvec)
    dvec mean = {0};
    if (bank->remove_mean)
        for (int64_t i = 0; i < length; i++) mean += SAMPLE(i);
    mean /= (double)length;
    dvec previous = SAMPLE(0) - mean;
    for (int64_t i = 0; i < length; i++) {
        const dvec x = SAMPLE(i) - mean;
        signal[i] = (x - previous * bank->preemphasis) * bank->window[i];
        previous = x;
    }
#undef SAMPLE
    for (int64_t i = length; i < bank->n_fft; i++) signal[i] = (dvec){0};

    /* Even and odd samples are transformed as one complex signal, and then told apart. */
    complex_vec * z = (complex_vec *)signal + size;
    fft(bank, (complex_vec *)signal, 1, size, z);
    dvec * power = signal;
    for (int64_t k = 0; k <= size / 2; k++) {
        const complex_vec a = z[k], b = z[k ? size - k : 0], even = {a.re + b.re, a.im - b.im};
        const complex_vec odd =
            rotate((complex_vec){a.im + b.im, b.re - a.re}, bank->roots + 2 * k);
        const complex_vec low = {even.re + odd.re, even.im + odd.im},
                          high = {even.re - odd.re, even.im - odd.im};
        power[k] = low.re * low.re + low.im * low.im;
        power[size - k] = high.re * high.re + high.im * high.im;
    }
    for (int i = 0; i < bank->n_bands; i++) {
        const vd_band band = bank->bands[i];
        dvec sum = {0};
        for (int k = 0; k < band.count; k++) sum += power[band.first + k] * band.weights[k];
        energies[2 * i] = __builtin_convertvector(sum * 0.25, half_vec);
    }
}

static vd_plan plan_filterbank(void * untyped, int threads) {
    (void)threads;
    const vd_filterbank_job * job = untyped;
    const vd_filterbank * bank = job->bank;
    return (vd_plan){vd_ceil_div(job->frames, FILTERBANK_BLOCK),
                     (bank->frame_length + bank->n_bands + 2 * LANES + 2 * bank->n_fft) * LANES};
}

static void filterbank_task(const void * untyped, int64_t index, float * scratch) {
    const vd_filterbank_job * job = untyped;
    const vd_filterbank * bank = job->bank;
    vec *samples = (vec *)scratch, *energies = samples + bank->frame_length + LANES;
    const span s = span_of(index, job->frames, FILTERBANK_BLOCK);
    for (int64_t first = s.first; first < s.first + s.count; first += LANES) {
        const int64_t count = vd_min(LANES, s.first + s.count - first);
        EACH_VECTOR(c, n, bank->frame_length, {
            UNROLL for (int i = 0; i < LANES; i++) samples[c + i] =
                load(job->samples + (first + vd_min(i, count - 1)) * bank->frame_shift + c, n);
            transpose(samples + c);
        });
        for (int half = 0; half < 2; half++)
            band_energies(bank, (half_vec *)samples + half, (half_vec *)energies + half,
                          (dvec *)(energies + bank->n_bands + LANES));
        EACH_VECTOR(c, n, bank->n_bands, {
            vec block[LANES];
            for (int i = 0; i < LANES; i++)
                block[i] = bank->log_scale *
                           logarithm(larger(energies[c + vd_min(i, n - 1)] + bank->offset,
                                            splat(bank->floor)));
            transpose(block);
            for (int i = 0; i < count; i++)
                store(job->out + (first + i) * bank->n_bands + c, block[i], n);
        });
    }
}
