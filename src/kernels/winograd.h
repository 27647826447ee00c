/* Winograd's F(4, 3): four outputs of a three-tap filter from six products instead of twelve.
 *
 * It is applied along time, at any dilation, and in the 2-D method along the bands too. In the 1-D
 * method the taps along the bands join the channels in the depth of the products. */
#pragma once

#include "kernels/conv_edges.h"
#include "kernels/gemm.h"

/* The points are 0, +-NEAR, +-FAR and infinity. These round less than the usual 1 and 2. */
#define NEAR 0.625f
#define FAR 1.5f
enum { POINTS = 6, OUTPUTS = 4, MAX_BAND_TAPS = POINTS };

/* What tap `tap` contributes to the transformed filter at `point`. */
static double filter_factor(int point, int tap) {
    const double at[] = {0, NEAR, -NEAR, FAR, -FAR};
    if (point == POINTS - 1) return tap == 2;
    double factor = pow(at[point], tap);
    for (int other = 0; other < POINTS - 1; other++)
        if (other != point) factor /= at[point] - at[other];
    return factor;
}

INLINE vec scaled_sum(float factor, vec a, vec b) {
    return madd(splat(factor), a, b);
}

INLINE void to_points(vec d[POINTS]) {
    const float a2 = NEAR * NEAR, b2 = FAR * FAR;
    const vec near_even = scaled_sum(-b2, d[2], d[4]), near_odd = scaled_sum(-b2, d[1], d[3]);
    const vec far_even = scaled_sum(-a2, d[2], d[4]), far_odd = scaled_sum(-a2, d[1], d[3]);
    d[0] = scaled_sum(a2 * b2, d[0], scaled_sum(-a2 - b2, d[2], d[4]));
    d[5] = scaled_sum(a2 * b2, d[1], scaled_sum(-a2 - b2, d[3], d[5]));
    d[1] = scaled_sum(NEAR, near_odd, near_even);
    d[2] = scaled_sum(-NEAR, near_odd, near_even);
    d[3] = scaled_sum(FAR, far_odd, far_even);
    d[4] = scaled_sum(-FAR, far_odd, far_even);
}

/* Leaves the outputs in m[0..3]. */
INLINE void from_points(vec m[POINTS]) {
    const vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
    const vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    m[0] += near_even + far_even;
    m[1] = scaled_sum(NEAR, near_odd, FAR * far_odd);
    m[2] = scaled_sum(NEAR * NEAR, near_even, FAR * FAR * far_even);
    m[3] = scaled_sum(NEAR * NEAR * NEAR, near_odd, scaled_sum(FAR * FAR * FAR, far_odd, m[5]));
}

/* Scratch memory holds one slab [tiles][row] for each point, and one more in front. A point's
 * products overwrite the slab before its own, which is spent and still in the cache. */
typedef struct {
    int64_t points, band_tiles, tiles; /* tiles: in one clip */
    int64_t row, slab;                 /* floats */
} tiling;

INLINE tiling tiling_of(const vd_conv_job * job) {
    const bool both = job->filter.method == VD_WINOGRAD_2D;
    const int dilation = job->filter.geometry.dilation;
    tiling t = {both ? POINTS * POINTS : POINTS,
                both ? vd_ceil_div(job->out.bands, OUTPUTS) : job->out.bands};
    t.tiles = t.band_tiles * vd_ceil_div(job->out.frames, OUTPUTS * dilation) * dilation;
    t.row = vd_round_up(vd_max(job->filter.matrix.depth, job->filter.matrix.outputs), LANES);
    t.slab = job->block * t.row + LANES; /* the odd vector spreads the slabs over cache sets */
    return t;
}

/* A tile's first output. Dilated tiles interleave. */
typedef struct {
    int64_t clip, frame, band;
} corner;

INLINE corner corner_of(const bool both, const vd_conv_job * job, const tiling * t, int64_t clip,
                        uint32_t tile) {
    const uint32_t dilation = job->filter.geometry.dilation, step = tile / (uint32_t)t->band_tiles;
    return (corner){clip, step / dilation * dilation * OUTPUTS + step % dilation,
                    tile % (uint32_t)t->band_tiles * (both ? OUTPUTS : 1)};
}

INLINE void transform_input(const bool both, const vd_conv_job * job, corner at,
                            const float * zeros, float * to, int64_t slab) {
    const vd_geometry * g = &job->filter.geometry;
    const int bands = both ? POINTS : g->kernel.bands;
    const int64_t channels = g->inputs;
    const float * from[MAX_BAND_TAPS][POINTS];
    for (int j = 0; j < bands; j++) UNROLL for (int i = 0; i < POINTS; i++) {
            const float * source =
                padded_pixel(job, at.clip, at.frame - g->pad_before.frames + i * g->dilation,
                             at.band * g->stride.bands - g->pad_before.bands + j);
            from[j][i] = source ? source : zeros;
        }
    EACH_VECTOR(c, n, channels, {
        vec half[POINTS][POINTS];
        UNROLL for (int j = 0; j < POINTS; j++) {
            if (j >= bands) break;
            vec d[POINTS];
            UNROLL for (int i = 0; i < POINTS; i++) d[i] = load(from[j][i] + c, n);
            to_points(d);
            UNROLL for (int i = 0; i < POINTS; i++) if (both) half[i][j] = d[i];
            else store(to + i * slab + j * channels + c, d[i], n);
        }
        float * point = to + c;
        if (both) UNROLL for (int i = 0; i < POINTS; i++) {
                to_points(half[i]);
                UNROLL for (int j = 0; j < POINTS; j++, point += slab)
                    store(point, half[i][j], LANES);
            }
    });
}

INLINE void transform_output(const bool both, const vd_conv_job * job, corner at,
                             const float * from, int64_t slab) {
    const int dilation = job->filter.geometry.dilation;
    const int64_t frames = vd_min(OUTPUTS, vd_ceil_div(job->out.frames - at.frame, dilation));
    const int band_points = both ? POINTS : 1, band_outputs = both ? OUTPUTS : 1;
    const int64_t bands = vd_min(band_outputs, job->out.bands - at.band);
    if (frames <= 0) return;
    const vd_view out = job->out, add = job->add;
    float * to = pixel(&out, at.clip, at.frame, at.band);
    const float *plus = pixel(&add, at.clip, at.frame, at.band), *biases = job->bias;
    const float ceiling = ceiling_of(job), low = ceiling ? 0 : -INFINITY,
                high = ceiling ? ceiling : INFINITY;
    EACH_VECTOR(c, n, out.channels, {
        vec half[OUTPUTS][POINTS];
        const float * point = from + c;
        UNROLL for (int i = 0; i < POINTS; i++) {
            vec m[POINTS];
            UNROLL for (int j = 0; j < band_points; j++, point += slab) m[j] = load(point, LANES);
            if (both) from_points(m);
            UNROLL for (int j = 0; j < band_outputs; j++) half[j][i] = m[j];
        }
        const vec bias = load(biases + c, n);
        UNROLL for (int j = 0; j < band_outputs; j++) {
            if (j >= bands) break;
            from_points(half[j]);
            UNROLL for (int i = 0; i < OUTPUTS; i++) {
                if (i >= frames) break;
                vec y = half[j][i] + bias;
                if (plus)
                    y += load(plus + i * dilation * add.frame_step + j * add.band_step + c, n);
                store(to + i * dilation * out.frame_step + j * out.band_step + c,
                      clamp(y, low, high), n);
            }
        }
    });
    if (needs_finish(job))
        for (int i = 0; i < frames; i++)
            for (int j = 0; j < bands; j++)
                finish(job, at.clip, at.frame + i * dilation, at.band + j);
}

INLINE void winograd_block(const bool both, const vd_conv_job * job, int64_t index,
                           float * scratch) {
    const tiling t = tiling_of(job);
    const span s = span_of(index, t.tiles, job->block);
    float *zeros = memset(scratch, 0, t.row * sizeof(float)), *slabs = zeros + t.row;

    for (int64_t i = 0; i < s.count; i++)
        transform_input(both, job, corner_of(both, job, &t, s.clip, s.first + i), zeros,
                        slabs + t.slab + i * t.row, t.slab);
    vd_matrix matrix = job->filter.matrix;
    const int64_t matrix_floats = packed_floats(&matrix);
    for (int64_t point = 0; point < t.points; point++, matrix.packed += matrix_floats)
        multiply(
            &matrix,
            &(product){s.count, slabs + (point + 1) * t.slab, t.row, slabs + point * t.slab, t.row},
            slabs + (t.points + 1) * t.slab);
    for (int64_t i = 0; i < s.count; i++)
        transform_output(both, job, corner_of(both, job, &t, s.clip, s.first + i),
                         slabs + i * t.row, t.slab);
}

static vd_plan plan_winograd(vd_conv_job * job, int threads) {
    job->block = even_block(tiling_of(job).tiles, job->out.clips, 48, threads);
    const tiling t = tiling_of(job);
    return (vd_plan){job->out.clips * vd_ceil_div(t.tiles, job->block),
                     t.row + (t.points + 1) * t.slab +
                         multiply_scratch(&job->filter.matrix, job->block)};
}

static void winograd_task(const vd_conv_job * job, int64_t index, float * scratch) {
    if (job->filter.method == VD_WINOGRAD_2D)
        winograd_block(true, job, index, scratch);
    else
        winograd_block(false, job, index, scratch);
}
