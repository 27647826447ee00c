#include "frontend/mel.h"

#include <math.h>

enum { POVEY, HAMMING, HAMMING_PERIODIC };
static const char * const WINDOWS[] = {"povey", "hamming", "hamming_periodic", NULL};

static double * table(vd_graph * g, int64_t count) {
    return vd_alloc(&g->loading->small, &g->escape, count * sizeof(double));
}

static double window_at(int window, int i, int length) {
    const double wave = cos(2 * VD_PI * i / (window == HAMMING_PERIODIC ? length : length - 1));
    return window == POVEY ? pow(0.5 - 0.5 * wave, 0.85) : 0.54 - 0.46 * wave;
}

/* The mel scale's factor cancels in both shapes. */
static double mel(double hertz) {
    return log1p(hertz / 700);
}

static double hertz(double mel) {
    return 700 * expm1(mel);
}

/* A filter with this centre and distance from the one before it, both in mels. */
static vd_band band_at(vd_graph * g, vd_mel_shape shape, int n_fft, double centre, double spacing) {
    const bool kaldi = shape == VD_KALDI_MELS;
    const double middle = kaldi ? centre : hertz(centre),
                 width = kaldi ? spacing : middle - hertz(centre - spacing);
    const double bins_per_hertz = (double)n_fft / VD_SAMPLE_RATE;
    const int first = (int)fmax(0, ceil(hertz(centre - spacing) * bins_per_hertz));
    const int last = (int)fmin(n_fft / 2 - kaldi, hertz(centre + spacing) * bins_per_hertz);
    const int count = (int)vd_max(0, last - first + 1);
    double * weights = table(g, count);
    for (int i = 0; i < count; i++) {
        const double at = (first + i) / bins_per_hertz;
        weights[i] = fmax(0, 1 - fabs((kaldi ? mel(at) : at) - middle) / width);
    }
    return (vd_band){first, count, weights};
}

static bool has_small_factors(int n) {
    for (int factor = 2; factor <= 5; factor++)
        while (n % factor == 0) n /= factor;
    return n == 1;
}

/* All but the window and the bands. */
static vd_filterbank framing(vd_graph * g) {
    vd_filterbank bank = {.n_fft = (int)vd_option(g, "frontend.n_fft", 16, 4096)};
    bank.frame_length = (int)vd_option(g, "frontend.frame_length", 16, bank.n_fft);
    bank.frame_shift = (int)vd_option(g, "frontend.frame_shift", 16, 4096);
    bank.n_bands = (int)vd_option(g, "frontend.n_mels", 1, 512);
    bank.preemphasis = vd_option(g, "frontend.preemphasis", 0, 1);
    if (!g->loading) return bank;
    vd_require(g, bank.n_fft % 2 == 0 && has_small_factors(bank.n_fft),
               "an FFT of %d points is not supported", bank.n_fft);
    double * roots = table(g, 2 * bank.n_fft);
    vd_fill_roots(roots, bank.n_fft);
    bank.roots = roots;
    return bank;
}

vd_filterbank vd_mel_filterbank(vd_graph * g, vd_mel_shape shape) {
    vd_filterbank *kept = vd_slot(g, sizeof *kept), bank = framing(g);
    const int window_kind = vd_choice(g, "frontend.window", WINDOWS);
    const double scale = vd_option(g, "frontend.scale", 1e-6, 1e6);
    const double low = vd_option(g, "frontend.low_hz", 0, VD_SAMPLE_RATE / 2 - 1);
    const double high = vd_option(g, "frontend.high_hz", low + 1, VD_SAMPLE_RATE / 2);
    if (!g->loading) return *kept;

    double * window = table(g, bank.frame_length);
    for (int i = 0; i < bank.frame_length; i++)
        window[i] = scale * window_at(window_kind, i, bank.frame_length);
    vd_band * bands = vd_alloc(&g->loading->small, &g->escape, bank.n_bands * sizeof *bands);
    const double spacing = (mel(high) - mel(low)) / (bank.n_bands + 1);
    for (int i = 0; i < bank.n_bands; i++)
        bands[i] = band_at(g, shape, bank.n_fft, mel(low) + (i + 1) * spacing, spacing);
    bank.window = window, bank.bands = bands;
    return *kept = bank;
}

static const double * widened(vd_graph * g, const float * values, int count, double scale) {
    double * wide = table(g, count);
    for (int i = 0; i < count; i++) wide[i] = scale * values[i];
    return wide;
}

vd_filterbank vd_stored_filterbank(vd_graph * g, double scale) {
    vd_filterbank *kept = vd_slot(g, sizeof *kept), bank = framing(g);
    if (!g->loading) return *kept;

    const int bins = bank.n_fft / 2 + 1;
    const float * window = vd_read(g, "frontend.window", "", VD_SHAPE(bank.frame_length))->data;
    const float * row = vd_read(g, "frontend.mels", "", VD_SHAPE(bank.n_bands, bins))->data;
    vd_band * bands = vd_alloc(&g->loading->small, &g->escape, bank.n_bands * sizeof *bands);
    for (int i = 0; i < bank.n_bands; i++, row += bins) {
        int first = 0, end = bins;
        while (first < end && !row[first]) first++;
        while (first < end && !row[end - 1]) end--;
        bands[i] = (vd_band){first, end - first, widened(g, row + first, end - first, 1)};
    }
    bank.window = widened(g, window, bank.frame_length, scale), bank.bands = bands;
    return *kept = bank;
}
