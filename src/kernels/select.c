/* Chooses among the builds of isa.c at run time. This file itself runs on any CPU. */
#include "kernels/kernels.h"

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
enum { AVX_VNNI = 1 << 4 };
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

extern const vd_kernels vd_kernels_avx512, vd_kernels_avx2, vd_kernels_neon, vd_kernels_portable;

const vd_kernels * vd_find_kernels(const char * name) {
    const vd_kernels * usable[3];
    int count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        usable[count++] = &vd_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &vd_kernels_avx2;
#elif defined(__aarch64__)
    usable[count++] = &vd_kernels_neon;
#endif
    usable[count++] = &vd_kernels_portable;
    for (int i = 0; i < count; i++)
        if (!name || !strcmp(name, usable[i]->name)) return usable[i];
    return NULL;
}

vd_precision vd_lowest_precision(const vd_kernels * kernels) {
#if defined(__x86_64__)
    if (kernels == &vd_kernels_avx512)
        return __builtin_cpu_supports("avx512vnni") ? VD_INT8 : VD_EXACT;
    /* Without AVX-VNNI an 8-bit product takes two multiplications, and gains nothing on 16 bits. */
    unsigned features, other;
    if (kernels == &vd_kernels_avx2)
        return __get_cpuid_count(7, 1, &features, &other, &other, &other) && features & AVX_VNNI
                   ? VD_INT8
                   : VD_FAST;
#elif defined(__aarch64__) && defined(__APPLE__)
    if (kernels == &vd_kernels_neon) return VD_INT8;
#elif defined(__aarch64__) && defined(__linux__)
    if (kernels == &vd_kernels_neon && getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return VD_INT8;
#endif
    (void)kernels;
    return VD_EXACT;
}
