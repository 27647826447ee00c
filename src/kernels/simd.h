/* The thin vector layer: all that differs between instruction sets. Arithmetic operators come
 * from the vector extension of GCC and Clang. */
#pragma once

#include "kernels/kernels.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline)) /* a hot loop then has all the registers */
#ifdef __SANITIZE_ADDRESS__
#define UNROLL /* instrumenting the unrolled copies takes minutes */
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

/* A GEMM tile is TILE_ROWS x TILE_VECTORS accumulators, which must leave registers for one row of
 * weights and one input. */
#define TILE_ROWS 6
#if defined(VD_ISA_avx512)
#define LANES 16
#define TILE_VECTORS 4
#define EACH_LANE(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#elif defined(VD_ISA_avx2)
#define LANES 8
#define TILE_VECTORS 2
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif defined(VD_ISA_neon)
#define LANES 4
#define TILE_VECTORS 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#else
#define LANES 4
#define TILE_VECTORS 2
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(4 * LANES)));
typedef uint8_t bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));

#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (ivec){EACH_LANE(f)})
#endif

/* Each set defines:
 *   madd(a, b, c)        a * b + c
 *   larger, smaller, root
 *   larger_magnitude(a, b)  the larger of a >= 0 and |b|; optional
 *   within(x, bound), fraction(x), times_power(v, x)
 *                        x held to +-bound, x - floor(x) and v * 2^floor(x); optional
 *   load_part, store_part  the first n < LANES values; the other lanes load as zero
 *   dot16(sum, a, b)     int32 sum + the dot product of a's and b's two int16, in each lane;
 *                        with SPLIT_INT16 (see int16.h) it is dot8
 *   dot8(sum, a, b)      the same of four bytes: b's are signed, and a's count from LOWEST_BYTE
 *   SPARE_ADDERS         whether this CPU adds vectors in units that cannot multiply; optional
 *   low_bytes(v)         the lowest byte of each lane, as `bytes` */
#if defined(VD_ISA_avx512)
#include <immintrin.h>
#define madd (vec) _mm512_fmadd_ps
#define larger _mm512_max_ps
#define smaller _mm512_min_ps
#define root _mm512_sqrt_ps
#define SPARE_ADDERS __builtin_cpu_is("amd")
#define larger_magnitude(a, b) _mm512_range_ps(a, b, 11)
#define within(x, bound) _mm512_range_ps(x, splat(bound), 2)
#define fraction(x) _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define times_power _mm512_scalef_ps
#define load_part(p, n) _mm512_maskz_loadu_ps((1u << (n)) - 1, p)
#define store_part(p, v, n) _mm512_mask_storeu_ps(p, (1u << (n)) - 1, v)
INLINE vec dot16(vec sum, vec a, vec b) { /* with the intrinsic, GCC copies every accumulator */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#define LOWEST_BYTE 0
#define SPLIT_INT16 0
INLINE vec dot8(vec sum, vec a, vec b) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#define low_bytes(v) (bytes) _mm512_cvtepi32_epi8((__m512i)(v))

#elif defined(VD_ISA_avx2)
#include <immintrin.h>
#define madd (vec) _mm256_fmadd_ps
#define larger _mm256_max_ps
#define smaller _mm256_min_ps
#define root _mm256_sqrt_ps
#define FIRST_LANES(n) (__m256i)((ivec){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)(n))
#define load_part(p, n) _mm256_maskload_ps(p, FIRST_LANES(n))
#define store_part(p, v, n) _mm256_maskstore_ps(p, FIRST_LANES(n), v)
INLINE vec dot16(vec sum, vec a, vec b) { /* one statement, so that one spare register is enough */
    vec product;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(product)
            : "x"(a), "x"(b));
    return sum;
}
#define LOWEST_BYTE 0
#define SPLIT_INT16 0
INLINE vec dot8(vec sum, vec a, vec b) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}
INLINE bytes low_bytes(vec v) {
    const __m256i packed = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    return (bytes)((__v4di)_mm256_permutevar8x32_epi32(packed, (__m256i)(ivec){0, 4}))[0];
}

#else
#if defined(VD_ISA_neon)
#include <arm_neon.h>
#define madd(a, b, c) (vec) vfmaq_f32(c, a, b)
#define larger vmaxq_f32
#define smaller vminq_f32
#define root vsqrtq_f32
#ifdef __ARM_FEATURE_DOTPROD
#define ALLOW_SDOT
#else /* tells only the assembler, so that all other code still runs on any CPU */
#define ALLOW_SDOT ".arch armv8.2-a+dotprod\n\t"
#endif
INLINE vec dot8(vec sum, vec a, vec b) {
    __asm__(ALLOW_SDOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#else
#define madd(a, b, c) ((a) * (b) + (c))
INLINE vec pick(ivec mask, vec a, vec b) {
    return (vec)((mask & (ivec)a) | (~mask & (ivec)b));
}
INLINE vec larger(vec a, vec b) {
    return pick(a > b, a, b);
}
INLINE vec smaller(vec a, vec b) {
    return pick(a < b, a, b);
}
INLINE vec root(vec v) {
    return (vec){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}
INLINE vec dot8(vec sum, vec a, vec b) {
    for (int shift = 0; shift < 32; shift += 8)
        sum =
            (vec)((ivec)sum + ((ivec)((uvec)a << shift) >> 24) * ((ivec)((uvec)b << shift) >> 24));
    return sum;
}
#endif
#define LOWEST_BYTE (-128)
#define SPLIT_INT16 1
#define dot16 dot8
#define low_bytes(v) __builtin_convertvector((uvec)(v), bytes)
INLINE vec load_part(const float * p, int64_t n) {
    return (vec){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
INLINE void store_part(float * p, vec v, int64_t n) {
    if (n > 0) p[0] = v[0];
    if (n > 1) p[1] = v[1];
    if (n > 2) p[2] = v[2];
}
#endif

/* ---- The rest is the same for every set. ---- */

INLINE vec magnitude(vec x) {
    return (vec)((ivec)x & INT32_MAX);
}

#ifndef SPARE_ADDERS
#define SPARE_ADDERS 0
#endif
#ifndef larger_magnitude
#define larger_magnitude(a, b) larger(a, magnitude(b))
#endif

INLINE vec splat(float x) {
#define SAME(lane) x
    return (vec){EACH_LANE(SAME)};
}

/* The first n values, or all if n >= LANES. */
INLINE vec load(const float * p, int64_t n) {
    if (n >= LANES) return *(const unaligned_vec *)p;
    return load_part(p, n);
}

INLINE void store(float * p, vec v, int64_t n) {
    if (n >= LANES)
        *(unaligned_vec *)p = v;
    else
        store_part(p, v, n);
}

/* Fetches the line `floats` after p. It need not exist. */
INLINE void fetch(const float * p, int64_t floats) {
    __builtin_prefetch((const void *)((uintptr_t)p + floats * sizeof(float)));
}

/* Hides an address or offset. Otherwise the compiler keeps every address derived from it on the
 * stack. */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* Runs the statements for i = 0, LANES, ... below `count`, with n values at each. They are compiled
 * twice, so that whole vectors pay nothing for the last, partial one. */
#define EACH_VECTOR(i, n, count, ...)                                                              \
    do {                                                                                           \
        const int64_t end_ = (count);                                                              \
        int64_t i = 0;                                                                             \
        for (; i + LANES <= end_; i += LANES) {                                                    \
            const int64_t n = LANES;                                                               \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        if (i < end_) {                                                                            \
            const int64_t n = (end_ - i) % LANES;                                                  \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

#define LANE(lane) lane
#define EVEN(lane) 2 * lane
#define ODD(lane) 2 * lane + 1

/* The first n lanes of v, and zeros. */
INLINE vec keep_first(vec v, int64_t n) {
    return n >= LANES ? v : (vec)((ivec)v & ((ivec){EACH_LANE(LANE)} < (int32_t)n));
}

INLINE void transpose(vec rows[LANES]) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vec next[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(rows[2 * i], rows[2 * i + 1], EVEN);
            next[i + LANES / 2] = SHUFFLE(rows[2 * i], rows[2 * i + 1], ODD);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

typedef enum { SUM, INTEGER_SUM, LARGEST } fold;

/* Joins neighbouring lanes: a's, and then b's. */
INLINE vec fold_pairs(const fold how, vec a, vec b) {
    const vec even = SHUFFLE(a, b, EVEN), odd = SHUFFLE(a, b, ODD);
    if (how == LARGEST) return larger(even, odd);
    return how == SUM ? even + odd : (vec)((uvec)even + (uvec)odd);
}

/* Lane i joins all lanes of rows[i]. `count` is a power of two, up to LANES. */
INLINE vec fold_each(const fold how, const vec * rows, const int count) {
    vec joined[LANES];
    UNROLL for (int i = 0; i < count; i++) joined[i] = rows[i];
    UNROLL for (int round = 2; round <= LANES; round *= 2) {
        if (round > count) joined[0] = fold_pairs(how, joined[0], joined[0]);
        UNROLL for (int i = 0; i < count / round; i++) joined[i] =
            fold_pairs(how, joined[2 * i], joined[2 * i + 1]);
    }
    return joined[0];
}

INLINE float sum_lanes(vec v) {
    return fold_each(SUM, &v, 1)[0];
}

INLINE float largest_lane(vec v) {
    return fold_each(LARGEST, &v, 1)[0];
}
