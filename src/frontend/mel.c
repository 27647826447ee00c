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

vd_filterbank vd_mel_filterbank(vd_graph * g, vd_mel_shape shape) {
    vd_filterbank * bank = vd_slot(g, sizeof *bank);
    const int n_fft = (int)vd_option(g, "frontend.n_fft", 16, 4096);
    const int length = (int)vd_option(g, "frontend.frame_length", 16, n_fft);
    const int shift = (int)vd_option(g, "frontend.frame_shift", 16, 4096);
    const int n_mels = (int)vd_option(g, "frontend.n_mels", 1, 512);
    const int window_kind = vd_choice(g, "frontend.window", WINDOWS);
    const double scale = vd_option(g, "frontend.scale", 1e-6, 1e6);
    const double preemphasis = vd_option(g, "frontend.preemphasis", 0, 1);
    const double low = vd_option(g, "frontend.low_hz", 0, VD_SAMPLE_RATE / 2 - 1);
    const double high = vd_option(g, "frontend.high_hz", low + 1, VD_SAMPLE_RATE / 2);
    if (!g->loading) return *bank;
    vd_require(g, n_fft % 2 == 0 && has_small_factors(n_fft),
               "an FFT of %d points is not supported", n_fft);

    double *window = table(g, length), *roots = table(g, 2 * n_fft);
    for (int i = 0; i < length; i++) window[i] = scale * window_at(window_kind, i, length);
    for (int k = 0; k < n_fft; k++) {
        roots[2 * k] = cos(2 * VD_PI * k / n_fft);
        roots[2 * k + 1] = -sin(2 * VD_PI * k / n_fft);
    }
    vd_band * bands = vd_alloc(&g->loading->small, &g->escape, n_mels * sizeof *bands);
    const double spacing = (mel(high) - mel(low)) / (n_mels + 1);
    for (int i = 0; i < n_mels; i++)
        bands[i] = band_at(g, shape, n_fft, mel(low) + (i + 1) * spacing, spacing);
    return *bank = (vd_filterbank){
               length,           shift,          n_fft,          .preemphasis = preemphasis,
               .window = window, .roots = roots, .bands = bands, .n_bands = n_mels};
}
