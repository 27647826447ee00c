/* Addresses in a view, and the splitting of work into blocks. */
#pragma once

#include "kernels/simd.h"

/* NULL for an absent view. */
INLINE float * pixel(const vd_view * v, int64_t clip, int64_t frame, int64_t band) {
    if (!v->channels) return NULL;
    return v->data + clip * v->clip_step + frame * v->frame_step + band * v->band_step;
}

INLINE int64_t pixels(const vd_view * v) {
    return v->frames * v->bands;
}

/* Floats from one pixel of a clip to the next. */
INLINE int64_t pitch(const vd_view * v) {
    return v->bands > 1 ? v->band_step : v->frame_step;
}

INLINE void fetch_row(const float * row, int64_t count, int64_t floats_ahead) {
    for (int64_t c = 0; c < count; c += 16) fetch(row + c, floats_ahead);
}

typedef struct {
    int64_t clip, first, count;
} span;

/* Task `index` of clips whose `total` items are cut into blocks. */
INLINE span span_of(int64_t index, int64_t total, int64_t block) {
    const int64_t blocks = vd_ceil_div(total, block), first = index % blocks * block;
    return (span){index / blocks, first, vd_min(block, total - first)};
}

/* The same for so many `blocks`, which differ by one item at most. */
INLINE span even_span(int64_t index, int64_t total, int64_t blocks) {
    const int64_t block = index % blocks, first = total * block / blocks;
    return (span){index / blocks, first, total * (block + 1) / blocks - first};
}

/* A block of whole GEMM tiles, of at most about `most` rows, that gives the threads equal work. */
INLINE int64_t even_block(int64_t rows, int64_t clips, int64_t most, int threads) {
    const int64_t blocks = vd_round_up(vd_ceil_div(rows, most), vd_ceil_div(threads, clips));
    return vd_round_up(vd_ceil_div(rows, blocks), TILE_ROWS);
}
