/* Chooses among the builds of isa.c at run time. This file itself runs on any CPU. */
#include "kernels/kernels.h"

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

extern const vd_kernels vd_kernels_avx512, vd_kernels_avx2, vd_kernels_neon, vd_kernels_portable;

#if defined(__x86_64__)
typedef struct {
    bool avx2, avx512, avx_vnni, avx512_vnni;
} x86_features;

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* By CPUID, because Zig's __builtin_cpu_supports is a stub that always answers no. */
static x86_features read_features(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe0, AVX_VNNI = 1 << 4 };
    unsigned basic = 0, vectors = 0, products = 0, newer = 0, saved, other;
    __get_cpuid(1, &other, &other, &basic, &other);
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA)) return (x86_features){0};
    /* The registers that the system saves when it switches threads. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(other) : "c"(0));
#if defined(__APPLE__)
    saved |= ZMM_STATE; /* macOS starts saving them at their first use */
#endif
    __get_cpuid_count(7, 0, &other, &vectors, &products, &other);
    __get_cpuid_count(7, 1, &newer, &other, &other, &other);
    return (x86_features){
        .avx2 = has_all(saved, YMM_STATE) && vectors & bit_AVX2,
        .avx512 = has_all(saved, YMM_STATE | ZMM_STATE) &&
                  has_all(vectors, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL),
        .avx_vnni = newer & AVX_VNNI,
        .avx512_vnni = products & bit_AVX512VNNI,
    };
}
#endif

const vd_kernels * vd_find_kernels(const char * name) {
    const vd_kernels * usable[3];
    int count = 0;
#if defined(__x86_64__)
    const x86_features cpu = read_features();
    if (cpu.avx512) usable[count++] = &vd_kernels_avx512;
    if (cpu.avx2) usable[count++] = &vd_kernels_avx2;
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
    const x86_features cpu = read_features();
    if (kernels == &vd_kernels_avx512) return cpu.avx512_vnni ? VD_INT8 : VD_EXACT;
    /* Without AVX-VNNI an 8-bit product takes two multiplications, and gains nothing on 16 bits. */
    if (kernels == &vd_kernels_avx2) return cpu.avx_vnni ? VD_INT8 : VD_FAST;
#elif defined(__aarch64__) && defined(__APPLE__)
    if (kernels == &vd_kernels_neon) return VD_INT8;
#elif defined(__aarch64__) && defined(__linux__)
    if (kernels == &vd_kernels_neon && getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return VD_INT8;
#endif
    (void)kernels;
    return VD_EXACT;
}
