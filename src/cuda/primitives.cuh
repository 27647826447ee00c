/* Instructions and small functions that the kernels are written in. */
#pragma once

#include "cuda/jobs.h"

#include <cuda_fp16.h>

#define DEVICE static __device__ __forceinline__

#if __CUDA_ARCH__ >= 800
#define AMPERE_ASM asm volatile
#else /* vd_cuda_open keeps older GPUs away */
#define AMPERE_ASM(...) __trap()
#endif

/* Division of numbers below 2^31 by a multiplication (Granlund and Montgomery). */
struct divisor {
    unsigned value, factor, shift = 0;

    explicit divisor(int64_t d) : value(d) {
        while ((1ll << shift) < d) shift++;
        factor = (((1ull << shift) - d) << 32) / d + 1;
    }
    /* The quotient and the remainder. */
    __device__ int2 split(unsigned n) const {
        const unsigned quotient = (__umulhi(n, factor) + n) >> shift;
        return make_int2(quotient, n - quotient * value);
    }
};

/* 16 bytes from global to shared memory, by the time wait_for_copies returns. */
DEVICE void copy_async(half * to, const half * from) {
    AMPERE_ASM(
        "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
        "l"(from));
}

DEVICE void wait_for_copies() {
    AMPERE_ASM("cp.async.wait_all;" ::: "memory");
}

/* Four 8 x 8 matrices, spread over the warp. Each lane names one of their 32 rows. */
DEVICE uint4 load_matrices(const half * row) {
    uint4 m = {};
    AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"((unsigned)__cvta_generic_to_shared(row))
               : "memory");
    return m;
}

/* sums[16][8] += a[16][16] * b[8][16]^T on the tensor cores. */
DEVICE void multiply_16(float4 & sums, uint4 a, unsigned b0, unsigned b1) {
    AMPERE_ASM("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

/* The same with a depth of 32. */
DEVICE void multiply(float4 & sums, const uint4 (&a)[2], uint4 b) {
    multiply_16(sums, a[0], b.x, b.y);
    multiply_16(sums, a[1], b.z, b.w);
}

DEVICE unsigned bits_of(half2 pair) {
    return reinterpret_cast<unsigned &>(pair);
}

DEVICE unsigned scale_halves(unsigned pair, float factor) {
    return bits_of(reinterpret_cast<half2 &>(pair) * __float2half2_rn(factor));
}

/* Four adjacent floats. */
struct alignas(16) quad {
    float at[4];
};

/* The first `count` of them, or with `whole` all four, which must then be aligned. */
DEVICE quad load_quad(const float * from, int count, bool whole) {
    if (whole) return *reinterpret_cast<const quad *>(from);
    quad q;
#pragma unroll
    for (int i = 0; i < 4; i++) q.at[i] = i < count ? from[i] : 0;
    return q;
}

DEVICE void store_quad(float * to, quad q, int count, bool whole) {
    if (whole) *reinterpret_cast<quad *>(to) = q;
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (!whole && i < count) to[i] = q.at[i];
}

DEVICE float * pixel(const vd_view & v, int clip, int frame, int band) {
    return v.data + (clip * (int)v.clip_step + frame * (int)v.frame_step + band * (int)v.band_step);
}

DEVICE int length_of(const vd_view & lengths, int clip, int frames) {
    return lengths.channels ? reinterpret_cast<const int32_t *>(lengths.data)[clip] : frames;
}

DEVICE float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

/* It keeps a NaN, so that an overflow of float16 is reported and not hidden. */
DEVICE float clamp(float x, float high) {
    return x < 0 ? 0 : x > high ? high : x;
}

static __device__ __noinline__ float activate_smoothly(float x, vd_function function) {
    switch (function) {
    case VD_SIGMOID: return sigmoid(x);
    case VD_TANH: return tanhf(x);
    case VD_SILU: return x * sigmoid(x);
    case VD_GELU: return 0.5f * x * (1 + erff(x * 0.70710678f));
    case VD_GELU_TANH: return x * sigmoid(x * (0.0713548163f * x * x + 1.59576912f));
    case VD_SELU: return 1.05070099f * (x > 0 ? x : 1.67326324f * expm1f(x));
    default: return x;
    }
}

DEVICE float activate(float x, vd_activation a) {
    if (a.function == VD_CLAMP) return clamp(x, a.parameter);
    if (a.function == VD_LEAKY) return x < 0 ? x * a.parameter : x;
    return a.function == VD_IDENTITY ? x : activate_smoothly(x, a.function);
}
