/* Chooses among the builds of isa.c at run time. This file itself runs on any CPU. */
#include "kernels/kernels.h"

#include <string.h>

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

bool vd_narrow_is_faster(const vd_kernels * kernels) {
#if defined(__x86_64__)
    if (kernels == &vd_kernels_avx512) return __builtin_cpu_supports("avx512vnni");
    if (kernels == &vd_kernels_avx2) return true;
#endif
    (void)kernels;
    return false;
}
