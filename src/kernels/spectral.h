/* Long filters on one channel, by overlap-save. A block of `points` output frames is the inverse
 * FFT of the input's spectrum times each filter's, folded onto `points` bins for the stride.
 *
 * For sinc filters this takes a third of the operations of direct sums, and it is more accurate:
 * the rounding of a loud band does not leak into a quiet one. */
#pragma once

#include "kernels/conv_edges.h"
#include "kernels/fft.h"

typedef struct {
    int64_t points, size; /* of the inverse and the forward transform */
    int64_t frames;       /* that a block gets right, after any pooling */
    int64_t terms;        /* products for each filter: `stride` for each bin to points / 2 */
} blocking;

INLINE blocking blocking_of(const vd_geometry * g) {
    const int64_t stride = g->stride.frames, reach = vd_ceil_div(g->kernel.frames, stride);
    const int64_t pool = vd_max(g->pool, 1);
    int64_t points = 16;
    while (points < 3 * vd_max(reach, pool)) points *= 2;
    return (blocking){points, points * stride, (points - reach + 1) / pool,
                      (points / 2 + 1) * stride};
}

/* The packed filter: the roots of unity, then [vector of outputs][term][re, im], then the inverse
 * transform's roots in float32, which is enough below VD_EXACT. */
INLINE vec * filter_terms(const vd_filter * f, const blocking * b) {
    return (vec *)(f->matrix.packed + 4 * b->size);
}

INLINE float * float_roots(const vd_filter * f, const blocking * b) {
    return (float *)(filter_terms(f, b) + vd_ceil_div(f->geometry.outputs, LANES) * 2 * b->terms);
}

/* Transforms `signal`, and writes each term's bin as re and im, `step` apart. */
static void to_terms(const vd_filter * f, const blocking * b, dvec * signal, double scale,
                     half_vec * out, int64_t step) {
    const complex_vec * bins = doubled_real_fft(signal, b->size, (const double *)f->matrix.packed);
    for (int64_t k = 0; k <= b->points / 2; k++)
        for (int64_t bin = k; bin < b->size; bin += b->points, out += 2 * step) {
            const bool mirrored = bin > b->size / 2;
            const complex_vec z = bins[mirrored ? b->size - bin : bin];
            out[0] = shorten(z.re * scale);
            out[step] = shorten(z.im * (mirrored ? -scale : scale));
        }
}

static void pack_spectral(vd_filter * f, const float * weights, vd_precision precision,
                          vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    const blocking b = blocking_of(&f->geometry);
    const int64_t taps = f->geometry.kernel.frames, outputs = f->geometry.outputs,
                  padded = vd_round_up(outputs, LANES);
    double * roots =
        vd_alloc(keep, escape, (4 * b.size + 2 * b.terms * padded + 2 * b.points) * sizeof(float));
    vd_fill_roots(roots, b.size);
    f->matrix = (vd_matrix){(float *)roots, .precision = vd_min(precision, VD_FAST)};
    for (int64_t i = 0; i < 2 * b.points; i++)
        float_roots(f, &b)[i] = (float)roots[i / 2 * 2 * f->geometry.stride.frames + i % 2];
    dvec * signal = vd_alloc(temporary, escape, 2 * b.size * sizeof(dvec));
    for (int64_t first = 0; first < padded; first += HALF) {
        memset(signal, 0, b.size * sizeof(dvec));
        for (int64_t lane = 0; lane < vd_min(HALF, outputs - first); lane++)
            for (int64_t i = 0; i < taps; i++) signal[i][lane] = weights[(first + lane) * taps + i];
        to_terms(f, &b, signal, 0.5 / b.size,
                 (half_vec *)(filter_terms(f, &b) + first / LANES * 2 * b.terms) + first / HALF % 2,
                 2);
    }
}

/* A task takes HALF blocks of one band, one in each lane of the forward transform. */
static vd_plan plan_spectral(vd_conv_job * job) {
    const blocking b = blocking_of(&job->filter.geometry);
    job->block = HALF * b.frames;
    return (vd_plan){job->out.clips * job->out.bands * vd_ceil_div(job->out.frames, job->block),
                     (vd_max(2 * b.size, HALF * (b.points + 2) + 4 * b.points) + b.terms) * LANES};
}

/* The conjugated spectra of one vector of outputs, as [block][bin]. The outputs are real, so below
 * VD_EXACT two blocks go through one transform, as its re and im: then they are [pair][point]. */
static APART void multiply_terms(const vd_filter * f, blocking b, const float * x,
                                 const vec * filters, complex_floats * out) {
    const int64_t stride = f->geometry.stride.frames, bins = b.points / 2 + 1;
    for (int64_t k = 0; k < bins; k++) {
        vec re[HALF] = {0}, im[HALF] = {0};
        for (int i = 0; i < stride; i++, x += 2 * HALF, filters += 2)
            UNROLL for (int block = 0; block < HALF; block++) {
                const vec x_re = splat(x[block]), x_im = splat(x[HALF + block]);
                re[block] = madd(x_im, filters[1], madd(x_re, filters[0], re[block]));
                im[block] = madd(x_im, -filters[0], madd(x_re, filters[1], im[block]));
            }
        if (f->matrix.precision == VD_EXACT)
            UNROLL for (int i = 0; i < HALF; i++) out[i * bins + k] =
                (complex_floats){re[i], im[i]};
        else
            UNROLL for (int i = 0; i < HALF; i += 2) {
                out[i * bins + b.points - k] =
                    (complex_floats){re[i] + im[i + 1], re[i + 1] - im[i]};
                out[i * bins + k] = (complex_floats){re[i] - im[i + 1], re[i + 1] + im[i]};
            }
    }
}

/* At VD_EXACT, a vector's two halves go through one transform, as re and im. */
static const complex_vec * to_frames(const vd_filter * f, const blocking * b, const half_vec * bins,
                                     complex_vec * z) {
    for (int64_t k = 0; k <= b->points / 2; k++, bins += 4) {
        const complex_vec low = {widen(bins[0]), widen(bins[2])},
                          high = {widen(bins[1]), widen(bins[3])};
        z[k ? b->points - k : 0] = (complex_vec){low.re + high.im, high.re - low.im};
        z[k] = (complex_vec){low.re - high.im, high.re + low.im};
    }
    fft(z, 1, b->points, (const double *)f->matrix.packed, 2 * f->geometry.stride.frames,
        z + b->points);
    return z + b->points;
}

static void spectral_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const vd_filter * f = &job->filter;
    const blocking b = blocking_of(&f->geometry);
    const span s = span_of(index, job->out.frames, job->block);
    const int64_t clip = s.clip / job->out.bands, band = s.clip % job->out.bands;
    float * terms = scratch;
    vec * bins = (vec *)terms + b.terms;

    /* Past its end the input repeats its last sample, so that a constant stays exactly one. */
    const float * in = pixel(&job->in, clip, 0, band);
    const int64_t last = job->in.frames - 1, step = job->in.frame_step, pool = f->geometry.pool,
                  frame_samples = vd_max(pool, 1) * f->geometry.stride.frames;
    for (int64_t i = 0; i < b.size; i += LANES) {
        vec rows[LANES] = {0};
        UNROLL for (int block = 0; block < HALF; block++) {
            const int64_t at = (s.first + block * b.frames) * frame_samples + i;
            if (step == 1 && at + LANES <= last)
                rows[block] = load(in + at, LANES);
            else
                for (int k = 0; k < LANES; k++) rows[block][k] = in[vd_min(at + k, last) * step];
        }
        transpose(rows);
        UNROLL for (int k = 0; k < LANES; k++)((dvec *)bins)[i + k] = widen(*(half_vec *)&rows[k]);
    }
    to_terms(f, &b, (dvec *)bins, 0.5, (half_vec *)terms, 1);

#define STORE_FRAMES(value)                                                                        \
    for (int64_t t = 0, i = 0; t < frames; t++) {                                                  \
        vec peak = splat(0);                                                                       \
        for (; i < (t + 1) * pool; i++) peak = larger_magnitude(peak, (value) + bias);             \
        if (!pool) i = t, peak = (value) + bias;                                                   \
        store(out + t * out_step, peak, n);                                                        \
    }
    EACH_VECTOR(c, n, job->out.channels, {
        multiply_terms(f, b, terms, filter_terms(f, &b) + c / LANES * 2 * b.terms,
                       (complex_floats *)bins);
        const vec bias = load(job->bias + c, n);
        for (int64_t done = 0, block = 0; done < s.count; done += b.frames, block++) {
            float * out = pixel(&job->out, clip, s.first + done, band) + c;
            const int64_t frames = vd_min(b.frames, s.count - done), out_step = job->out.frame_step;
            for (int64_t t = 0; t < frames; t++) __builtin_prefetch(out + t * out_step, 1, 2);
            void *own = bins + block * (b.points + 2), *spare = bins + HALF * (b.points + 2);
            if (f->matrix.precision == VD_EXACT) {
                const complex_vec * y = to_frames(f, &b, own, spare);
                STORE_FRAMES(joined(shorten(y[i].re), shorten(y[i].im)))
            } else {
                if (block % 2 == 0) fft_floats(own, 1, b.points, float_roots(f, &b), 2, spare);
                STORE_FRAMES(((const vec *)spare)[2 * i + block % 2])
            }
        }
    });
#undef STORE_FRAMES
    if (job->add.channels || ceiling_of(job) || needs_finish(job))
        for (int64_t t = s.first; t < s.first + s.count; t++) add_and_finish(job, clip, t, band);
}
