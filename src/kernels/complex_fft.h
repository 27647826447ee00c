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

/* In place, after rotating term i by roots[i * twiddle]. Terms i and radix - i meet conjugate
 * roots, which are `turn` apart. */
INLINE void NAMED(butterfly_odd)(const int radix, COMPLEX * z, int64_t step, const SCALAR * roots,
                                 int64_t twiddle, int64_t turn) {
    const COMPLEX first = z[0];
    COMPLEX pairs[MAX_RADIX / 2][2]; /* their sum and their difference */
    UNROLL for (int i = 1; i <= radix / 2; i++) NAMED(butterfly_2)(
        NAMED(rotate)(z[i * step], roots + i * twiddle),
        NAMED(rotate)(z[(radix - i) * step], roots + (radix - i) * twiddle), pairs[i - 1], 1);
    UNROLL for (int i = 0; i < radix / 2; i++) z[0].re += pairs[i][0].re, z[0].im += pairs[i][0].im;
    UNROLL for (int j = 1; j <= radix / 2; j++) {
        COMPLEX even = first, odd = {0};
        UNROLL for (int i = 0; i < radix / 2; i++) {
            const SCALAR * by = roots + (i + 1) * j % radix * turn;
            even.re += pairs[i][0].re * by[0], even.im += pairs[i][0].im * by[0];
            odd.re -= pairs[i][1].im * by[1], odd.im += pairs[i][1].re * by[1];
        }
        NAMED(butterfly_2)(even, odd, z + j * step, (radix - 2 * j) * step);
    }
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
        } else if (radix == 3) {
            NAMED(butterfly_odd)(3, out + k, part, roots, k * step, part * step);
        } else {
            NAMED(butterfly_odd)(5, out + k, part, roots, k * step, part * step);
        }
    }
#undef TERM
}

#undef SCALAR
#undef VECTOR
#undef COMPLEX
#undef NAMED
