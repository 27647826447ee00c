/* The one register-tiled matrix product behind every heavy kernel. */
#pragma once

#include "kernels/lookahead.h"
#include "kernels/matrix.h"

/* out = in x weights + bias + add, clamped to [0, ceiling] unless that is 0.
 * Steps are floats from row to row; `bias`, `add` and `ahead` may be NULL. */
typedef struct {
    int64_t rows;
    const float * in;
    int64_t in_step;
    float * out;
    int64_t out_step;
    const float * add;
    int64_t add_step;
    const float * bias;
    float ceiling;
    lookahead * ahead;
    vd_affine before; /* only with int16 weights: in is relu(before(in)) */
} product;

typedef struct {
    const float *weights, *next; /* next: the panel after this one */
    int64_t words, columns;
    const float * row_units; /* what a 1 stands for in each input row of integers */
    const float * row_terms; /* of paired rows */
    /* Only at VD_INT8: a row has `runs` of so many words, `run_step` apart and from its start. */
    int64_t runs, run_step;
    const int32_t * row_starts;
    const float * row_origins; /* added to a row's integers, before the unit; NULL: zeros */
} panel;

INLINE vec add_product(const vd_precision precision, vec sum, vec x, vec weight) {
    if (precision == VD_EXACT) return madd(x, weight, sum);
    return precision == VD_FAST ? dot16(sum, x, weight) : dot8(sum, x, weight);
}

#define EACH_SUM UNROLL for (int i = 0; i < rows; i++) UNROLL for (int j = 0; j < vectors; j++)

/* Adds the products of `count` words, of rows that lie at `starts` from x. Meanwhile it prefetches
 * from `ahead`, `stride` bytes for each word. */
INLINE void add_products(const int rows, const int vectors, const vd_precision precision,
                         vec sums[][TILE_VECTORS], const float * x, const int64_t * starts,
                         const float * weights, int64_t count, uintptr_t * ahead, int64_t stride) {
    const float * end = x + count;
    do {
        __builtin_prefetch((const void *)(*ahead += stride));
        vec weight[TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) weight[j] = load(weights + j * LANES, LANES);
        EACH_SUM sums[i][j] = add_product(precision, sums[i][j], splat(x[starts[i]]), weight[j]);
    } while (weights += vectors * LANES, ++x < end);
}

/* The same for `count` triples of paired words, of rows that lie `step` apart. The loop is as long
 * as the CPU can dispatch, so two pointers and one step address all rows. */
INLINE void add_paired_products(const int rows, const int vectors, vec sums[][TILE_VECTORS],
                                const float * x, int64_t step, const float * weights, int64_t count,
                                uintptr_t * ahead, int64_t stride) {
#define WORD(k) splat((i < 3 ? x : lower)[i % 3 * step + k])
#define WEIGHT(k) load(weights + (k * vectors + j) * LANES, LANES)
#define PLUS(word, weight) (vec)((halves)WORD(word) + (halves)WEIGHT(weight))
    const float * lower = rows > 3 ? x + 3 * step : x;
    for (; count--; x += 3, lower += 3, weights += 3 * vectors * LANES) {
        __builtin_prefetch((const void *)(*ahead += 3 * stride));
        OPAQUE(x);
        OPAQUE(lower);
        EACH_SUM sums[i][j] = dot16(sums[i][j], WORD(0), WEIGHT(0));
        OPAQUE(x);
        OPAQUE(lower);
        EACH_SUM sums[i][j] = dot16(sums[i][j], PLUS(1, 2), PLUS(2, 1));
    }
#undef PLUS
#undef WEIGHT
#undef WORD
}

/* While it works, a tile prefetches its share of the next panel. */
INLINE void tile(const int rows, const int vectors, const vd_precision precision, const bool paired,
                 const product * p, const panel * w, int64_t row, uintptr_t ahead, int64_t stride) {
    const int64_t in_step = p->in_step, width = vectors * LANES,
                  last = w->columns - (vectors - 1) * LANES;
    const bool int8 = precision == VD_INT8;
    const float * in = int8 ? p->in : p->in + row * in_step;
    const float * weights = w->weights + header_rows(precision) * width;
    int64_t starts[TILE_ROWS];
    UNROLL for (int i = 0; i < rows; i++) starts[i] = int8 ? w->row_starts[row + i] : i * in_step;
    vec sums[TILE_ROWS][TILE_VECTORS];
#define COLUMNS (j < vectors - 1 ? LANES : last)
    EACH_SUM sums[i][j] = splat(0);

#define ADD_PRODUCTS(x, y, count)                                                                  \
    add_products(rows, vectors, precision, sums, x, starts, y, count, &ahead, stride)
    if (int8) {
        int64_t runs = w->runs;
        do ADD_PRODUCTS(in, weights, w->words);
        while (in += w->run_step, weights += w->words * width, --runs);
    } else if (paired) {
        const int64_t triples = (uint32_t)w->words / 3, rest = w->words - 3 * triples;
        EACH_SUM sums[i][j] = (vec)((uvec)splat(w->row_terms[row + i]) +
                                    (uvec)load(w->weights + width + j * LANES, LANES));
        add_paired_products(rows, vectors, sums, in, in_step, weights, triples, &ahead, stride);
        if (rest) ADD_PRODUCTS(in + 3 * triples, weights + 3 * triples * width, rest);
    } else if (SPLIT_INT16 && precision == VD_FAST) {
        const int64_t half = w->words / 2;
        ADD_PRODUCTS(in + half, weights, half);
        ADD_PRODUCTS(in, weights + half * width, half);
        EACH_SUM sums[i][j] = (vec)(((ivec)sums[i][j] + 128) >> 8);
        ADD_PRODUCTS(in, weights, half);
    } else {
        ADD_PRODUCTS(in, weights, w->words);
    }
#undef ADD_PRODUCTS

    if (precision != VD_EXACT) {
        EACH_SUM sums[i][j] = __builtin_convertvector((ivec)sums[i][j], vec);
        if (int8 && w->row_origins)
            EACH_SUM sums[i][j] = madd(splat(w->row_origins[row + i]),
                                       load(w->weights + width + j * LANES, LANES), sums[i][j]);
        vec bias[TILE_VECTORS] = {0};
        if (p->bias)
            UNROLL for (int j = 0; j < vectors; j++) bias[j] = load(p->bias + j * LANES, COLUMNS);
        EACH_SUM sums[i][j] =
            madd(sums[i][j] * w->row_units[row + i], load(w->weights + j * LANES, LANES), bias[j]);
    } else if (p->bias) {
        EACH_SUM sums[i][j] += load(p->bias + j * LANES, COLUMNS);
    }
    if (p->add) EACH_SUM sums[i][j] += load(p->add + (row + i) * p->add_step + j * LANES, COLUMNS);
    if (p->ceiling) EACH_SUM sums[i][j] = larger(sums[i][j], splat(0));
    if (p->ceiling && p->ceiling < INFINITY)
        EACH_SUM sums[i][j] = smaller(sums[i][j], splat(p->ceiling));
    const int64_t out_step = p->out_step;
    float * out = p->out + row * out_step;
    EACH_SUM store(out + i * out_step + j * LANES, sums[i][j], COLUMNS);
#undef COLUMNS
}

INLINE void tiles(const int vectors, const vd_precision precision, const bool paired,
                  const product * p, const panel * w) {
    const int64_t word_bytes = vectors * sizeof(vec);
    const int64_t stride =
        vd_min(64, (uint32_t)word_bytes / (uint32_t)vd_ceil_div(p->rows, TILE_ROWS) + 1);
    const int64_t words = precision == VD_INT8 ? w->runs * w->words : w->words;
    uintptr_t ahead = (uintptr_t)w->next;
    /* A tile of few rows would wait for its weights, so several give up one row each instead. */
    for (int64_t row = 0, left = vd_ceil_div(p->rows, TILE_ROWS); left;
         left--, ahead += stride * words) {
        if (p->ahead) advance(p->ahead);
#define TILE(rows)                                                                                 \
    case rows: tile(rows, vectors, precision, paired, p, w, row, ahead, stride), row += rows; break
        switch (p->rows - row > (TILE_ROWS - 1) * left ? TILE_ROWS
                                                       : vd_min(p->rows - row, TILE_ROWS - 1)) {
            TILE(1);
            TILE(2);
            TILE(3);
            TILE(4);
            TILE(5);
            TILE(6);
        }
#undef TILE
    }
}

/* Runs the statement with the constant `vectors`, the fewest that hold a panel's columns. */
#define WITH_VECTORS(columns, ...)                                                                 \
    switch (vd_ceil_div(columns, LANES)) {                                                         \
        VECTORS_CASE(1, __VA_ARGS__);                                                              \
        VECTORS_CASE(2, __VA_ARGS__);                                                              \
        VECTORS_CASE(3, __VA_ARGS__);                                                              \
        VECTORS_CASE(4, __VA_ARGS__);                                                              \
    }
#define VECTORS_CASE(count, ...)                                                                   \
    case count: {                                                                                  \
        const int vectors = count;                                                                 \
        if (vectors <= TILE_VECTORS) __VA_ARGS__;                                                  \
    } break

static APART void multiply_panel(const product * p, const panel * w, vd_precision precision) {
    WITH_VECTORS(w->columns, precision == VD_INT8   ? tiles(vectors, VD_INT8, false, p, w)
                             : precision == VD_FAST ? tiles(vectors, VD_FAST, false, p, w)
                                                    : tiles(vectors, VD_EXACT, false, p, w));
}

static APART void multiply_paired_panel(const product * p, const panel * w) {
    WITH_VECTORS(w->columns, if (vectors <= PAIRED_VECTORS) tiles(vectors, VD_FAST, true, p, w));
}

/* Goes through the panels of the chunk that starts at w.weights, which have `height` rows. */
INLINE void multiply_chunk(const vd_matrix * m, product p, panel w, int64_t height) {
    const int64_t width = panel_width(m);
    w.weights += height * m->skip_before;
    const uintptr_t next_chunk =
        (uintptr_t)w.weights + height * vd_round_up(m->outputs, LANES) * sizeof(float);
    for (int64_t left = m->outputs - m->skip_before - m->skip_after; left > 0;
         left -= w.columns, w.weights = w.next) {
        w.columns = vd_min(width, left);
        w.next = left > width ? w.weights + height * width : (const float *)next_chunk;
        if (SPARE_ADDERS && m->paired)
            multiply_paired_panel(&p, &w);
        else
            multiply_panel(&p, &w, m->precision);

        p.out += w.columns;
        if (p.add) p.add += w.columns;
        if (p.bias) p.bias += w.columns;
    }
}

/* About how many whole tiles a product has. */
INLINE int64_t tiles_in(const vd_matrix * m, int64_t rows) {
    return vd_max(rows / TILE_ROWS, 1) *
           vd_ceil_div(m->outputs - m->skip_before - m->skip_after, panel_width(m)) *
           (m->precision == VD_INT8 ? 1 : vd_ceil_div(m->depth, MAX_CHUNK));
}

static int64_t multiply_scratch(const vd_matrix * m, int64_t rows) {
    return m->precision == VD_FAST
               ? 2 * vd_round_up(rows, LANES) + rows * words_in(chunk_depth(m->depth), VD_FAST)
               : 0;
}

/* A float32 matrix of LANES by LANES stays in registers, which spares a narrow tile's loads. The
 * rows are adjacent, and have room for whole tiles. */
static APART void multiply_square(const float * weights, const float * in, float * out,
                                  int64_t rows, lookahead * ahead) {
    vec w[LANES];
    UNROLL for (int k = 0; k < LANES; k++) w[k] = load(weights + k * LANES, LANES);
    for (; rows > 0; rows -= TILE_ROWS, in += TILE_ROWS * LANES, out += TILE_ROWS * LANES) {
        advance(ahead);
        vec sums[TILE_ROWS] = {0};
        UNROLL for (int k = 0; k < LANES; k++) UNROLL for (int i = 0; i < TILE_ROWS; i++) sums[i] =
            madd(splat(in[i * LANES + k]), w[k], sums[i]);
        UNROLL for (int i = 0; i < TILE_ROWS; i++) store(out + i * LANES, sums[i], LANES);
    }
}

static void multiply(const vd_matrix * m, const product * whole, float * scratch) {
    const int64_t chunk = chunk_depth(m->depth);
    panel w = {m->packed, .row_units = scratch};
    for (int64_t k = 0; k < m->depth; k += chunk) {
        const int64_t depth = vd_min(chunk, m->depth - k);
        w.words = words_in(depth, m->precision);
        product p = *whole;
        p.in += k;
        if (k > 0) p.add = p.out, p.add_step = p.out_step, p.bias = NULL;
        if (k + depth < m->depth) p.ceiling = 0;
        if (m->precision == VD_FAST) {
            float *terms = scratch + vd_round_up(p.rows, LANES), *words = terms + (terms - scratch);
            w.row_terms = terms;
            if (p.before.scale) p.before.scale += k, p.before.shift += k;
            to_int16(p.before, p.in, p.in_step, p.rows, depth, words, scratch,
                     m->paired ? terms : NULL);
            p.in = words, p.in_step = w.words;
        }
        const int64_t height = w.words + header_rows(m->precision);
        multiply_chunk(m, p, w, height);
        w.weights += height * vd_round_up(m->outputs, LANES);
    }
}
