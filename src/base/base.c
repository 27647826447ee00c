#include "base/base.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, PAGE = 4096, LARGE_PAGE = 2 << 20, SMALL_CHUNK = 64 << 10 };

struct vd_chunk {
    struct vd_chunk * older;
    size_t room;
};

bool vd_all_finite(const float * values, int64_t count) {
    int wild = 0; /* no early exit, so that the loop is vectorised */
    for (int64_t i = 0; i < count; i++) wild |= !(fabsf(values[i]) < INFINITY);
    return !wild;
}

void vd_fail(vd_escape * escape, vd_status status, const char * format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(escape->error.message, sizeof escape->error.message, format, arguments);
    va_end(arguments);
    for (char * c = escape->error.message; *c; c++) /* names come from untrusted files */
        if (*c < ' ' || *c > '~') *c = '?';
    escape->error.status = status;
    longjmp(escape->jump, 1);
}

static char * align(void * pointer, size_t multiple) {
    return (char *)pointer + (-(uintptr_t)pointer & (multiple - 1));
}

void vd_prefer_large_pages(void * memory, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size >= LARGE_PAGE)
        madvise(align(memory, PAGE), (size - PAGE) / PAGE * PAGE, MADV_HUGEPAGE);
#else
    (void)memory, (void)size;
#endif
}

static size_t boundary(size_t room) {
    return room >= LARGE_PAGE ? LARGE_PAGE : CACHE_LINE;
}

static void start_on(vd_arena * arena, struct vd_chunk * chunk) {
    arena->chunks = chunk;
    arena->next = align(chunk + 1, boundary(chunk->room));
    arena->left = chunk->room;
}

void * vd_alloc(vd_arena * arena, vd_escape * escape, size_t size) {
    size = vd_round_up(vd_max(size, 1), CACHE_LINE);
    if (size > arena->left) {
#ifdef __SANITIZE_ADDRESS__
        const size_t room = size; /* so that each allocation has its own bounds */
#else
        const size_t room = vd_max(size, vd_max(arena->chunk_size, SMALL_CHUNK));
#endif
        struct vd_chunk * chunk = malloc(sizeof *chunk + boundary(room) + room);
        if (!chunk) vd_fail(escape, VD_NO_MEMORY, "out of memory (%zu bytes more needed)", room);
        *chunk = (struct vd_chunk){arena->chunks, room};
        start_on(arena, chunk);
        vd_prefer_large_pages(arena->next, room);
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void * vd_alloc_zeros(vd_arena * arena, vd_escape * escape, size_t size) {
    return memset(vd_alloc(arena, escape, size), 0, size);
}

void vd_arena_rewind(vd_arena * arena) {
    struct vd_chunk * chunk = arena->chunks;
    for (struct vd_chunk * older; chunk && (older = chunk->older); chunk = older) free(chunk);
    if (chunk) start_on(arena, chunk);
}

void vd_arena_clear(vd_arena * arena) {
    vd_arena_rewind(arena);
    free(arena->chunks);
    arena->chunks = NULL;
    arena->left = 0;
}
