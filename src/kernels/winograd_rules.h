/* Winograd's rules for a three-tap filter along one axis. Their values are how many products
 * ("points") they need, and each takes that many inputs.
 *
 *   PAIR      F(2, 3), at 0, +-1 and infinity: two outputs, where the others give four.
 *   STRIDE_1  F(4, 3), at 0, +-NEAR, +-FAR and infinity, which round less than the usual 1 and 2.
 *   STRIDE_2  F(4, 2) of the outer taps on the even inputs, at 0, +-1, EXTRA and infinity; then
 *             the middle tap on each of the four odd inputs.
 *
 * SOLVED_PAIR stands for PAIR's two outputs, once they have been made. */
#pragma once

#include "kernels/simd.h"

enum { NO_RULE = 1, SOLVED_PAIR = 2, PAIR = 4, STRIDE_1 = 6, STRIDE_2 = 9, MAX_POINTS = 9 };
enum { OUTPUTS = 4, RULE_FILTERS = 6 }; /* STRIDE_2's last four points share one filter */

#define NEAR 0.625f
#define FAR 1.5f
#define EXTRA 0.5f

INLINE int outputs_of(const int rule) {
    return rule == NO_RULE ? 1 : rule <= PAIR ? 2 : OUTPUTS;
}

/* What tap `tap` contributes to the transformed filter at `point`. */
static double filter_factor(int rule, int point, int tap) {
    if (rule == NO_RULE) return 1;
    const double * at = rule == STRIDE_1 ? (const double[]){0, NEAR, -NEAR, FAR, -FAR}
                                         : (const double[]){0, 1, -1, EXTRA};
    const int finite = rule == STRIDE_2 ? 4 : rule - 1;
    if (point >= finite) return tap == (point == finite ? 2 : 1);
    double factor = rule != STRIDE_2 ? pow(at[point], tap) : tap == 1 ? 0 : pow(at[point], tap / 2);
    for (int other = 0; other < finite; other++)
        if (other != point) factor /= at[point] - at[other];
    return factor;
}

INLINE vec scaled_sum(float factor, vec a, vec b) {
    return madd(splat(factor), a, b);
}

INLINE void to_points(const int rule, const vec * d, vec * v) {
    if (rule == PAIR) {
        v[0] = d[2] - d[0], v[1] = d[2] + d[1], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
    } else if (rule == STRIDE_1) {
        const float a2 = NEAR * NEAR, b2 = FAR * FAR;
        const vec near_even = scaled_sum(-b2, d[2], d[4]), near_odd = scaled_sum(-b2, d[1], d[3]);
        const vec far_even = scaled_sum(-a2, d[2], d[4]), far_odd = scaled_sum(-a2, d[1], d[3]);
        v[0] = scaled_sum(a2 * b2, d[0], scaled_sum(-a2 - b2, d[2], d[4]));
        v[1] = scaled_sum(NEAR, near_odd, near_even);
        v[2] = scaled_sum(-NEAR, near_odd, near_even);
        v[3] = scaled_sum(FAR, far_odd, far_even);
        v[4] = scaled_sum(-FAR, far_odd, far_even);
        v[5] = scaled_sum(a2 * b2, d[1], scaled_sum(-a2 - b2, d[3], d[5]));
    } else {
        const vec first = scaled_sum(-EXTRA, d[2], d[4]), second = scaled_sum(-EXTRA, d[4], d[6]);
        v[3] = d[6] - d[2];
        v[0] = scaled_sum(EXTRA, d[0] - d[4], v[3]);
        v[1] = second + first;
        v[2] = second - first;
        v[4] = scaled_sum(-EXTRA, v[3], d[8] - d[4]);
        UNROLL for (int i = 0; i < OUTPUTS; i++) v[5 + i] = d[2 * i + 1];
    }
}

INLINE void from_points(const int rule, const vec * m, vec * y) {
    if (rule <= SOLVED_PAIR) {
        UNROLL for (int i = 0; i < rule; i++) y[i] = m[i];
        return;
    }
    const vec even = m[1] + m[2], odd = m[1] - m[2];
    if (rule == PAIR) {
        y[0] = m[0] + even, y[1] = odd + m[3];
    } else if (rule == STRIDE_1) {
        const vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
        y[0] = m[0] + (even + far_even);
        y[1] = scaled_sum(NEAR, odd, FAR * far_odd);
        y[2] = scaled_sum(NEAR * NEAR, even, FAR * FAR * far_even);
        y[3] = scaled_sum(NEAR * NEAR * NEAR, odd, scaled_sum(FAR * FAR * FAR, far_odd, m[5]));
    } else {
        y[0] = (m[0] + m[3]) + (even + m[5]);
        y[1] = scaled_sum(EXTRA, m[3], odd + m[6]);
        y[2] = scaled_sum(EXTRA * EXTRA, m[3], even + m[7]);
        y[3] = scaled_sum(EXTRA * EXTRA * EXTRA, m[3], odd + (m[4] + m[8]));
    }
}
