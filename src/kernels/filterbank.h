/* Log band energies of overlapping frames, one frame in each lane. */
#pragma once

#include "kernels/fft.h"
#include "kernels/functions.h"
#include "kernels/view.h"

enum { FILTERBANK_BLOCK = 4 * LANES };

INLINE dvec clip_lanes(dvec v, double low, double high) {
    typedef int64_t mask __attribute__((vector_size(sizeof(dvec))));
    const mask below = (mask)(v < low), above = (mask)(v > high);
    return (dvec)(((mask)v & ~(below | above)) | ((mask)(low + (dvec){0}) & below) |
                  ((mask)(high + (dvec){0}) & above));
}

/* Half a vector of frames: `samples` and `energies` step by whole vectors. */
static void band_energies(const vd_filterbank * bank, const half_vec * samples, half_vec * energies,
                          dvec * signal) {
    const int64_t length = bank->frame_length;
#define SAMPLE(i) widen(samples[2 * (i)])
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

    const complex_vec * bins = doubled_real_fft(signal, bank->n_fft, bank->roots);
    dvec * power = signal;
    for (int64_t k = 0; k <= bank->n_fft / 2; k++) {
        power[k] = (bins[k].re * bins[k].re + bins[k].im * bins[k].im) * 0.25;
        if (bank->ceiling) power[k] = clip_lanes(power[k], bank->bin_floor, bank->ceiling);
    }
    for (int i = 0; i < bank->n_bands; i++) {
        const vd_band band = bank->bands[i];
        dvec sum = {0};
        for (int k = 0; k < band.count; k++) sum += power[band.first + k] * band.weights[k];
        energies[2 * i] = shorten(bank->ceiling ? clip_lanes(sum, 0, bank->ceiling) : sum);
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
