/* Activations that will be needed next, fetched into L2 a few lines at a time between GEMM tiles.
 * On long clips they outgrow the caches, and would otherwise be waited for in bursts. */
#pragma once

#include "kernels/view.h"

enum { MAX_STREAMS = 3, LINE = 64, CACHED_BYTES = 512 << 10, MOST_STREAM_BYTES = 160 << 10 };

typedef struct {
    uintptr_t row; /* these four are bytes */
    int64_t offset, width, pitch;
    int64_t lines_left, lines_each_turn;
} stream;

typedef struct {
    int64_t turns; /* how often advance will be called */
    int count;
    stream streams[MAX_STREAMS];
} lookahead;

/* Adds `count` pixels from `first`, unless the cache holds the whole view or not even these. */
static void look_at(lookahead * ahead, const vd_view * v, int64_t clip, int64_t first,
                    int64_t count) {
    const int64_t width = v->channels * sizeof(float), step = pitch(v) * sizeof(float);
    count = vd_min(count, pixels(v) - first);
    if (count <= 0 || v->clips * pixels(v) * width < CACHED_BYTES ||
        count * width > MOST_STREAM_BYTES)
        return;
    const int64_t lines = count * vd_ceil_div(width, LINE);
    ahead->streams[ahead->count++] = (stream){(uintptr_t)pixel(v, clip, 0, 0) + first * step,
                                              0,
                                              width,
                                              step,
                                              lines,
                                              vd_ceil_div(lines, ahead->turns)};
}

INLINE void advance(lookahead * ahead) {
    for (int i = 0; i < ahead->count; i++) {
        stream s = ahead->streams[i];
        const int64_t lines = vd_min(s.lines_each_turn, s.lines_left);
        for (int64_t line = 0; line < lines; line++) {
            __builtin_prefetch((const void *)(s.row + s.offset), 0, 2);
            if ((s.offset += LINE) >= s.width) s.offset = 0, s.row += s.pitch;
        }
        s.lines_left -= lines;
        ahead->streams[i] = s;
    }
}
