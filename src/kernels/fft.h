/* Fourier transforms in double precision. Each lane of a vector holds another signal, so this is
 * plain scalar code. Sizes have no prime factor above 5. */
#pragma once

#include "kernels/simd.h"

enum { HALF = LANES / 2, MAX_RADIX = 5 };

typedef double dvec __attribute__((vector_size(8 * HALF), may_alias));
typedef float half_vec __attribute__((vector_size(4 * HALF), may_alias));

typedef struct __attribute__((may_alias)) {
    dvec re, im;
} complex_vec;

#define widen(v) __builtin_convertvector(v, dvec)
#define shorten(v) __builtin_convertvector(v, half_vec)

INLINE vec joined(half_vec low, half_vec high) {
#define FROM_HALVES(lane) (lane < HALF ? low : high)[lane % HALF]
    return (vec){EACH_LANE(FROM_HALVES)};
}

INLINE complex_vec rotate(complex_vec z, const double * by) {
    return (complex_vec){z.re * by[0] - z.im * by[1], z.re * by[1] + z.im * by[0]};
}

INLINE void butterfly_2(complex_vec a, complex_vec b, complex_vec * out, int64_t step) {
    out[0] = (complex_vec){a.re + b.re, a.im + b.im};
    out[step] = (complex_vec){a.re - b.re, a.im - b.im};
}

INLINE void butterfly_4(complex_vec a, complex_vec b, complex_vec c, complex_vec d,
                        complex_vec * out, int64_t step) {
    butterfly_2((complex_vec){a.re + c.re, a.im + c.im}, (complex_vec){b.re + d.re, b.im + d.im},
                out, 2 * step);
    butterfly_2((complex_vec){a.re - c.re, a.im - c.im}, (complex_vec){b.im - d.im, d.re - b.re},
                out + step, 2 * step);
}

/* out = the DFT of in[0], in[stride], ... (`size` of them), by decimation in time.
 * roots[k * step] and the double after it are exp(-2 pi i k / size). */
static void fft(const complex_vec * in, int64_t stride, int64_t size, const double * roots,
                int64_t step, complex_vec * out) {
    const int64_t radix = size % 5 == 0               ? 5
                          : size % 3 == 0             ? 3
                          : __builtin_ctzll(size) % 2 ? 2
                                                      : 4,
                  part = size / radix;
    for (int64_t i = 0; i < radix; i++) {
        const complex_vec * x = in + i * stride;
        const int64_t apart = stride * radix;
        if (part == 1)
            out[i] = *x;
        else if (part == 4)
            butterfly_4(x[0], x[apart], x[2 * apart], x[3 * apart], out + 4 * i, 1);
        else
            fft(x, apart, part, roots, step * radix, out + i * part);
    }
#define TERM(i) rotate(out[k + (i)*part], roots + (i)*k * step)
    for (int64_t k = 0; k < part; k++) {
        if (radix == 4) {
            butterfly_4(out[k], TERM(1), TERM(2), TERM(3), out + k, part);
        } else if (radix == 2) {
            butterfly_2(out[k], TERM(1), out + k, part);
        } else {
            complex_vec terms[MAX_RADIX] = {out[k]};
            for (int64_t i = 1; i < radix; i++) terms[i] = TERM(i);
            for (int64_t j = 0; j < radix; j++) {
                complex_vec sum = terms[0];
                for (int64_t i = 1, turn = j; i < radix;
                     i++, turn += j - (turn + j >= radix) * radix) {
                    const complex_vec term = rotate(terms[i], roots + turn * part * step);
                    sum.re += term.re, sum.im += term.im;
                }
                out[k + j * part] = sum;
            }
        }
    }
#undef TERM
}

/* Replaces `size` real values by twice their DFT's bins 0 to size / 2. `signal` has room for
 * 2 * size values, and `roots` is [size][2]. Even and odd samples are transformed as one complex
 * signal, and then told apart. */
static const complex_vec * doubled_real_fft(dvec * signal, int64_t size, const double * roots) {
    const int64_t half = size / 2;
    complex_vec *bins = (complex_vec *)signal, *z = bins + half;
    fft(bins, 1, half, roots, 4, z);
    for (int64_t k = 0; k <= half / 2; k++) {
        const complex_vec a = z[k], b = z[k ? half - k : 0], even = {a.re + b.re, a.im - b.im};
        const complex_vec odd = rotate((complex_vec){a.im + b.im, b.re - a.re}, roots + 2 * k);
        bins[k] = (complex_vec){even.re + odd.re, even.im + odd.im};
        bins[half - k] = (complex_vec){even.re - odd.re, odd.im - even.im};
    }
    return bins;
}
