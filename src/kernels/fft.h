/* Fourier transforms, mostly in double precision. Each lane of a vector holds another signal, so
 * this is plain scalar code. Sizes have no prime factor above 5. */
#pragma once

#include "kernels/simd.h"

enum { HALF = LANES / 2, MAX_RADIX = 5 };

typedef double dvec __attribute__((vector_size(8 * HALF), may_alias));
typedef float half_vec __attribute__((vector_size(4 * HALF), may_alias));

#define widen(v) __builtin_convertvector(v, dvec)
#define shorten(v) __builtin_convertvector(v, half_vec)

INLINE vec joined(half_vec low, half_vec high) {
#define FROM_HALVES(lane) (lane < HALF ? low : high)[lane % HALF]
    return (vec){EACH_LANE(FROM_HALVES)};
}

#define SCALAR double
#define VECTOR dvec
#define COMPLEX complex_vec
#define NAMED(name) name
#include "kernels/complex_fft.h"

#define SCALAR float
#define VECTOR vec
#define COMPLEX complex_floats
#define NAMED(name) name##_floats
#include "kernels/complex_fft.h"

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
