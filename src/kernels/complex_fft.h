/* The complex transform, which fft.h includes once for each precision. It takes the types SCALAR
 * and VECTOR, and defines the type COMPLEX and functions with the names that NAMED gives. */

typedef struct __attribute__((may_alias)) {
    VECTOR re, im;
} COMPLEX;

INLINE COMPLEX NAMED(rotate)(COMPLEX z, const SCALAR * by) {
    return (COMPLEX){z.re * by[0] - z.im * by[1], z.re * by[1] + z.im * by[0]};
}

INLINE void NAMED(butterfly_2)(COMPLEX a, COMPLEX b, COMPLEX * out, int64_t step) {
    out[0] = (COMPLEX){a.re + b.re, a.im + b.im};
    out[step] = (COMPLEX){a.re - b.re, a.im - b.im};
}

INLINE void NAMED(butterfly_4)(COMPLEX a, COMPLEX b, COMPLEX c, COMPLEX d, COMPLEX * out,
                               int64_t step) {
    NAMED(butterfly_2)
    ((COMPLEX){a.re + c.re, a.im + c.im}, (COMPLEX){b.re + d.re, b.im + d.im}, out, 2 * step);
    NAMED(butterfly_2)
    ((COMPLEX){a.re - c.re, a.im - c.im}, (COMPLEX){b.im - d.im, d.re - b.re}, out + step,
     2 * step);
}

/* out = the DFT of in[0], in[stride], ... (`size` of them), by decimation in time.
 * roots[k * step] and the value after it are exp(-2 pi i k / size). */
static void NAMED(fft)(const COMPLEX * in, int64_t stride, int64_t size, const SCALAR * roots,
                       int64_t step, COMPLEX * out) {
    const int64_t radix = size % 5 == 0               ? 5
                          : size % 3 == 0             ? 3
                          : __builtin_ctzll(size) % 2 ? 2
                                                      : 4,
                  part = size / radix;
    for (int64_t i = 0; i < radix; i++) {
        const COMPLEX * x = in + i * stride;
        const int64_t apart = stride * radix;
        if (part == 1)
            out[i] = *x;
        else if (part == 4)
            NAMED(butterfly_4)(x[0], x[apart], x[2 * apart], x[3 * apart], out + 4 * i, 1);
        else
            NAMED(fft)(x, apart, part, roots, step * radix, out + i * part);
    }
#define TERM(i) NAMED(rotate)(out[k + (i)*part], roots + (i)*k * step)
    for (int64_t k = 0; k < part; k++) {
        if (radix == 4) {
            NAMED(butterfly_4)(out[k], TERM(1), TERM(2), TERM(3), out + k, part);
        } else if (radix == 2) {
            NAMED(butterfly_2)(out[k], TERM(1), out + k, part);
        } else {
            COMPLEX terms[MAX_RADIX] = {out[k]};
            for (int64_t i = 1; i < radix; i++) terms[i] = TERM(i);
            for (int64_t j = 0; j < radix; j++) {
                COMPLEX sum = terms[0];
                for (int64_t i = 1, turn = j; i < radix;
                     i++, turn += j - (turn + j >= radix) * radix) {
                    const COMPLEX term = NAMED(rotate)(terms[i], roots + turn * part * step);
                    sum.re += term.re, sum.im += term.im;
                }
                out[k + j * part] = sum;
            }
        }
    }
#undef TERM
}

#undef SCALAR
#undef VECTOR
#undef COMPLEX
#undef NAMED
