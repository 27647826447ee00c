/* Small things that every part of the library uses. */
#pragma once

#include "voice_detect.h"

#include <setjmp.h>

#define VD_SAMPLE_RATE 16000
#define VD_PI 3.14159265358979323846
#define VD_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#if defined(_WIN32) && !defined(__clang__) /* to MinGW's GCC, "printf" is one without %zu */
#define VD_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define VD_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

static inline int64_t vd_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t vd_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t vd_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t vd_round_up(int64_t a, int64_t b) {
    return vd_ceil_div(a, b) * b;
}

bool vd_all_finite(const float * values, int64_t count);

/* A failure jumps straight back to the public function that set the escape. All memory belongs
 * to a model or a run, so nothing leaks, and the code in between reads as if nothing failed. */
typedef struct {
    jmp_buf jump;
    vd_error error;
} vd_escape;

_Noreturn void vd_fail(vd_escape * escape, vd_status status, const char * format, ...)
    VD_PRINTF(3, 4);

/* Memory that is freed all at once. A zeroed arena is empty. */
typedef struct {
    struct vd_chunk * chunks;
    char * next;
    size_t left;
    size_t chunk_size; /* 0: small */
} vd_arena;

/* Both give memory aligned to a cache line. */
void * vd_alloc(vd_arena * arena, vd_escape * escape, size_t size);
void * vd_alloc_zeros(vd_arena * arena, vd_escape * escape, size_t size);
void vd_arena_clear(vd_arena * arena);
/* The same, but its first chunk stays for what comes next, which then meets no page faults. */
void vd_arena_rewind(vd_arena * arena);

/* Large pages spare the page faults of a first run and the TLB misses of streamed weights. */
void vd_prefer_large_pages(void * memory, size_t size);
