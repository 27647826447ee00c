/* Convolution by Winograd's rules: along time, at any dilation, and in the 2-D method along the
 * bands too. In the 1-D method the taps along the bands join the channels in the products' depth.
 */
#pragma once

#include "kernels/conv_edges.h"
#include "kernels/gemm.h"
#include "kernels/winograd_rules.h"

enum { MAX_TILES = 48 }; /* in a block: fewer stream the weights too often, more outgrow L2 */

INLINE int frame_rule_of(const vd_filter * f) {
    return f->geometry.stride.frames == 1 ? STRIDE_1 : STRIDE_2;
}

INLINE int band_rule_of(const vd_filter * f) {
    return f->method == VD_WINOGRAD_2D   ? frame_rule_of(f)
           : f->method == VD_WINOGRAD_1D ? NO_RULE
                                         : PAIR;
}

/* Scratch memory holds zeros for the padding, then one slab [tiles][row] for each point, and one
 * more in front. A point's products overwrite the slab before its own, which is spent and still
 * in the cache. */
typedef struct {
    int64_t points, band_tiles, tiles; /* tiles: in one clip */
    int64_t zeros, row, slab;          /* floats */
} tiling;

INLINE tiling tiling_of(const vd_conv_job * job) {
    const vd_filter * f = &job->filter;
    const int dilation = f->geometry.dilation;
    tiling t = {frame_rule_of(f) * band_rule_of(f),
                vd_ceil_div(job->out.bands, outputs_of(band_rule_of(f)))};
    t.tiles = t.band_tiles * vd_ceil_div(job->out.frames, OUTPUTS * dilation) * dilation;
    t.zeros = vd_round_up(job->in.bands * job->in.band_step + job->in.channels, LANES);
    t.row = vd_round_up(vd_max(f->matrix.depth, f->matrix.outputs), LANES);
    t.slab = job->block * t.row + LANES; /* the odd vector spreads the slabs over cache sets */
    return t;
}

/* The first output frame of a step along time. Dilated steps interleave. */
INLINE int64_t first_frame(uint32_t step, uint32_t dilation) {
    return dilation == 1 ? step * OUTPUTS : step / dilation * dilation * OUTPUTS + step % dilation;
}

/* One tile, from the input frames `frames` and the bands from `band`, which may be padding. */
INLINE void transform_input(const int frame_rule, const int band_rule, const vd_conv_job * job,
                            const float * const * frames, int64_t band, float * to, int64_t slab) {
    const int64_t channels = job->in.channels, band_step = job->in.band_step;
    const uint64_t bands = job->in.bands;
    const int taps = job->filter.geometry.kernel.bands;
#define ALONG_TIME(j, c, n, points)                                                                \
    vec d[MAX_POINTS] = {0};                                                                       \
    int64_t offset = (band + j) * band_step + c;                                                   \
    OPAQUE(offset);                                                                                \
    if ((uint64_t)(band + j) < bands)                                                              \
        UNROLL for (int i = 0; i < frame_rule; i++) d[i] = load(frames[i] + offset, n);            \
    to_points(frame_rule, d, points)

    if (band_rule == NO_RULE) {
        for (int j = 0; j < taps; j++, to += channels)
            EACH_VECTOR(c, n, channels, {
                vec v[MAX_POINTS];
                ALONG_TIME(j, c, n, v);
                UNROLL for (int i = 0; i < frame_rule; i++) store(to + i * slab + c, v[i], n);
            });
        return;
    }
    EACH_VECTOR(c, n, channels, {
        vec half[MAX_POINTS][MAX_POINTS], v[MAX_POINTS];
        UNROLL for (int j = 0; j < band_rule; j++) {
            ALONG_TIME(j, c, n, v);
            UNROLL for (int i = 0; i < frame_rule; i++) half[i][j] = v[i];
        }
        float * point = to + c;
        OPAQUE(point);
        UNROLL for (int i = 0; i < frame_rule; i++) {
            to_points(band_rule, half[i], v);
            UNROLL for (int j = 0; j < band_rule; j++, point += slab) store(point, v[j], LANES);
        }
    });
#undef ALONG_TIME
}

/* One tile, to the outputs from (frame, band) that exist. */
INLINE void transform_output(const int frame_rule, const int band_rule, const vd_conv_job * job,
                             int64_t clip, int64_t frame, int64_t band, const float * from,
                             int64_t slab) {
    const vd_view out = job->out, add = job->add;
    const int dilation = job->filter.geometry.dilation, band_outputs = outputs_of(band_rule);
    const int64_t bands = vd_min(band_outputs, out.bands - band), frames_left = out.frames - frame;
    float * to = pixel(&out, clip, frame, band);
    const float *plus = pixel(&add, clip, frame, band), *biases = job->bias,
                ceiling = ceiling_of(job);
    const float low = ceiling ? 0 : -INFINITY, high = ceiling ? ceiling : INFINITY;
    EACH_VECTOR(c, n, out.channels, {
        vec half[OUTPUTS][MAX_POINTS], y[OUTPUTS];
        const float * point = from + c;
        OPAQUE(point);
        UNROLL for (int i = 0; i < frame_rule; i++) {
            vec m[MAX_POINTS];
            UNROLL for (int j = 0; j < band_rule; j++, point += slab) m[j] = load(point, LANES);
            from_points(band_rule, m, y);
            UNROLL for (int j = 0; j < band_outputs; j++) half[j][i] = y[j];
        }
        const vec bias = load(biases + c, n);
        UNROLL for (int j = 0; j < band_outputs; j++) {
            if (j >= bands) break;
            from_points(frame_rule, half[j], y);
            int64_t out_at = j * out.band_step + c, add_at = j * add.band_step + c;
            OPAQUE(out_at);
            OPAQUE(add_at);
            UNROLL for (int i = 0; i < OUTPUTS; i++) {
                if (i * dilation >= frames_left) break;
                y[i] += bias;
                if (plus) y[i] += load(plus + i * dilation * add.frame_step + add_at, n);
                store(to + i * dilation * out.frame_step + out_at, clamp(y[i], low, high), n);
            }
        }
    });
    if (!needs_finish(job)) return;
    for (int64_t i = 0; i < vd_min(OUTPUTS * dilation, frames_left); i += dilation)
        for (int j = 0; j < bands; j++) finish(job, clip, frame + i, band + j);
}

/* The frames of the steps that start within `s`, if each output takes `scale` of them. */
INLINE void look_at_tiles(lookahead * ahead, const vd_view * v, const tiling * t, span s, int scale,
                          int skip) {
    const int64_t frames = OUTPUTS * scale, step = vd_ceil_div(s.first, t->band_tiles),
                  end = vd_ceil_div(s.first + s.count, t->band_tiles);
    look_at(ahead, v, s.clip, (step * frames + skip) * v->bands, (end - step) * frames * v->bands);
}

/* What the tiles of `read` will read, and those of `written` write. */
static lookahead look_past_tiles(const vd_conv_job * job, const tiling * t, span read, span written,
                                 int64_t turns) {
    lookahead ahead = {.turns = turns};
    look_at_tiles(&ahead, &job->in, t, read, job->filter.geometry.stride.frames, 1);
    look_at_tiles(&ahead, &job->out, t, written, 1, 0);
    if (job->add.data != job->out.data) look_at_tiles(&ahead, &job->add, t, written, 1, 0);
    return ahead;
}

/* Runs the next statement for each tile of `s`. */
#define EACH_TILE(i)                                                                               \
    for (int64_t i = 0, step = s.first / t.band_tiles, column = s.first % t.band_tiles;            \
         i < s.count; i++, ++column == t.band_tiles ? (column = 0, step++) : 0)

/* The input frames of a step along time. */
INLINE void find_frames(const int frame_rule, const vd_conv_job * job, const tiling * t,
                        int64_t clip, int64_t step, const float ** frames, float * zeros) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t first = first_frame(step, g->dilation) * g->stride.frames - g->pad_before.frames;
    for (int k = 0; k < frame_rule; k++) {
        frames[k] = padded_pixel(job, clip, first + k * g->dilation, 0);
        if (!frames[k]) frames[k] = memset(zeros, 0, t->zeros * sizeof(float));
    }
}

INLINE void winograd_block(const int frame_rule, const int band_rule, const vd_conv_job * job,
                           int64_t index, float * scratch) {
    const vd_geometry g = job->filter.geometry;
    const tiling t = tiling_of(job);
    const span s = span_of(index, t.tiles, job->block);
    const int64_t band_outputs = outputs_of(band_rule);
    float * slabs = scratch + t.zeros;
    const float * frames[MAX_POINTS] = {0};
    EACH_TILE(i) {
        if (!i || !column) find_frames(frame_rule, job, &t, s.clip, step, frames, scratch);
        transform_input(frame_rule, band_rule, job, frames,
                        column * band_outputs * g.stride.bands - g.pad_before.bands,
                        slabs + t.slab + i * t.row, t.slab);
    }

    vd_matrix matrix = job->filter.matrix;
    const int64_t matrix_floats = packed_floats(&matrix);
    lookahead ahead = look_past_tiles(job, &t, (span){s.clip, s.first + s.count, s.count}, s,
                                      t.points * tiles_in(&matrix, s.count));
    product p = {s.count, slabs + t.slab, t.row, slabs, t.row, .ahead = &ahead};
    for (int i = 0; i < frame_rule; i++)
        for (int j = 0; j < band_rule; j++, p.in += t.slab, p.out += t.slab) {
            const int64_t filter = vd_min(i, RULE_FILTERS - 1) * vd_min(band_rule, RULE_FILTERS) +
                                   vd_min(j, RULE_FILTERS - 1);
            matrix.packed = job->filter.matrix.packed + filter * matrix_floats;
            if (matrix.depth == LANES && matrix.outputs == LANES)
                multiply_square(matrix.packed, p.in, p.out, s.count, &ahead);
            else
                multiply(&matrix, &p, slabs + (t.points + 1) * t.slab);
        }

    EACH_TILE(i) {
        const int64_t frame = first_frame(step, g.dilation);
        if (frame < job->out.frames)
            transform_output(frame_rule, band_rule, job, s.clip, frame, column * band_outputs,
                             slabs + i * t.row, t.slab);
    }
}

static vd_plan plan_winograd(vd_conv_job * job, int threads) {
    const int64_t most = tiling_of(job).row > 16 ? MAX_TILES : 2 * MAX_TILES;
    const int64_t tasks = split_products(job, tiling_of(job).tiles, most, threads);
    const tiling t = tiling_of(job);
    return (vd_plan){tasks, t.zeros + (t.points + 1) * t.slab +
                                multiply_scratch(&job->filter.matrix, job->block)};
}

static void winograd_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const bool strided = frame_rule_of(&job->filter) == STRIDE_2,
               both = job->filter.method == VD_WINOGRAD_2D;
    if (strided && both)
        winograd_block(STRIDE_2, STRIDE_2, job, index, scratch);
    else if (strided)
        winograd_block(STRIDE_2, NO_RULE, job, index, scratch);
    else if (both)
        winograd_block(STRIDE_1, STRIDE_1, job, index, scratch);
    else
        winograd_block(STRIDE_1, NO_RULE, job, index, scratch);
}

/* The weights [outputs][depth] of one of a filter's matrices. */
static void transform_filter(const vd_filter * f, const float * weights, int matrix, float * to) {
    const int band_rule = band_rule_of(f), columns = vd_min(band_rule, RULE_FILTERS),
              bands = band_rule == NO_RULE ? 1 : 3, taps = 3 * bands;
    const int64_t depth = f->matrix.depth;
    float factors[9];
    for (int tap = 0; tap < taps; tap++)
        factors[tap] = filter_factor(frame_rule_of(f), matrix / columns, tap / bands) *
                       filter_factor(band_rule, matrix % columns, tap % bands);
    for (int64_t o = 0; o < f->geometry.outputs; o++)
        EACH_VECTOR(c, n, depth, {
            vec sum = splat(0);
            for (int tap = 0; tap < taps; tap++)
                sum =
                    scaled_sum(factors[tap], load(weights + (o * taps + tap) * depth + c, n), sum);
            store(to + o * depth + c, sum, n);
        });
}

static void pack_winograd(vd_filter * f, const float * weights, vd_precision precision,
                          vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    const vd_geometry * g = &f->geometry;
    const bool both = f->method == VD_WINOGRAD_2D;
    const int count = both ? RULE_FILTERS * RULE_FILTERS : RULE_FILTERS;
    const int64_t depth = (int64_t)g->inputs * (both ? 1 : g->kernel.bands);
    vd_matrix m = f->matrix = new_matrices(count, g->outputs, depth, precision, keep, escape);
    float * transformed = vd_alloc(temporary, escape, g->outputs * depth * sizeof(float));
    for (int i = 0; i < count; i++, m.packed += packed_floats(&m)) {
        transform_filter(f, weights, i, transformed);
        pack(&m, transformed, depth, false);
    }
}
