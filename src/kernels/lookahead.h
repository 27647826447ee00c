/* Activations that will be needed next, fetched a few lines at a time between GEMM tiles. On long
 * clips they outgrow the caches, and would otherwise be waited for in bursts. Most will have sunk
 * to L2 by then, but a prefetch that asks only for L2 hides less of the wait. */
#pragma once

#include "kernels/view.h"

enum { MAX_STREAMS = 3, LINE = 64, CACHED_BYTES = 1 << 20, MOST_STREAM_BYTES = 1 << 20 };

typedef struct {
    uintptr_t row; /* these four are bytes */
    int64_t offset, width, pitch;
    int64_t pairs_left, pairs_each_turn; /* of lines */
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
    const int64_t rows = width == step ? 1 : count, row_bytes = width * count / rows;
    const int64_t pairs = rows * vd_ceil_div(row_bytes, 2 * LINE);
    const uintptr_t row = (uintptr_t)pixel(v, clip, 0, 0) + first * step;
    ahead->streams[ahead->count++] =
        (stream){row, 0, row_bytes, step, pairs, vd_ceil_div(pairs, ahead->turns)};
}

INLINE void advance(lookahead * ahead) {
    for (stream *s = ahead->streams, *end = s + ahead->count; s < end; s++) {
        int64_t pairs = vd_min(s->pairs_each_turn, s->pairs_left), offset = s->offset;
        for (s->pairs_left -= pairs; pairs--;) {
            __builtin_prefetch((const void *)(s->row + offset));
            __builtin_prefetch((const void *)(s->row + offset + LINE));
            if ((offset += 2 * LINE) >= s->width) offset = 0, s->row += s->pitch;
        }
        s->offset = offset;
    }
}
