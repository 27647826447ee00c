/* Convolution as one product on the tensor cores, with no buffer of patches.
 *
 * A block takes a tile of pixels by outputs, and walks along the depth (taps by channels). It
 * gathers the patches into shared memory as float16, while it multiplies those gathered before.
 *
 * For float32 accuracy both operands come in a high and a low part, which makes three products.
 * Tensor cores round their sums towards zero, so long sums are kept outside them. */
#include "cuda/primitives.cuh"

#include <algorithm>

constexpr float LOW_SCALE = 2048; /* keeps a patch's low part in float16's normal range */

struct problem : vd_cuda_conv_job {
    int pixels, used_depth, outputs; /* the last two of one group */
    divisor inputs, kernel_bands, bands, frames, run;
    bool whole_out; /* the output and all that meets it can be taken in aligned quads */
};

template <int PIXELS_, int OUTPUTS_, int DEPTH_, int WARP_ROWS_, int WARP_COLUMNS_, bool EXACT_,
          bool WHOLE_IN_>
struct tile {
    static constexpr int PIXELS = PIXELS_, OUTPUTS = OUTPUTS_, DEPTH = DEPTH_;
    static constexpr bool EXACT = EXACT_, WHOLE_IN = WHOLE_IN_;
    static constexpr int WARP_ROWS = WARP_ROWS_, THREADS = 32 * WARP_ROWS * WARP_COLUMNS_;
    static constexpr int M = PIXELS / WARP_ROWS / 16,
                         N = OUTPUTS / WARP_COLUMNS_ / 8; /* a warp's */
    /* A thread gathers one quad in each of ROWS rows. */
    static constexpr int ROW_STEP = THREADS / (DEPTH / 4), ROWS = PIXELS / ROW_STEP;
    /* The spare columns spread the rows over the banks. */
    struct operands {
        half patches[1 + EXACT][PIXELS][DEPTH + 8], weights[1 + EXACT][OUTPUTS][DEPTH + 8];
    };
    union memory {
        operands stages[2];
        float sums[PIXELS][OUTPUTS + 8];
    };
};

/* Where a pixel's patch begins, padding included. */
struct corner {
    int offset, frame, band, length;
};

DEVICE corner corner_of(const problem & p, int index) {
    if (index >= p.pixels) return {};
    const vd_geometry & m = p.geometry;
    const int2 row = p.bands.split(index), clip = p.frames.split(row.x);
    return {int(clip.x * p.in.clip_step + blockIdx.z * p.inputs.value),
            clip.y * m.stride.frames - m.pad_before.frames,
            row.y * m.stride.bands - m.pad_before.bands, length_of(p.lengths, clip.x, p.in.frames)};
}

template <class T>
DEVICE void gather(const problem & p, const corner (&corners)[T::ROWS], int depth,
                   quad (&values)[T::ROWS]) {
#pragma unroll
    for (int i = 0; i < (T::WHOLE_IN ? 1 : 4); i++) {
        const int2 channel = p.inputs.split(depth + i), tap = p.kernel_bands.split(channel.x);
#pragma unroll
        for (int row = 0; row < T::ROWS; row++) {
            const corner & c = corners[row];
            int frame = c.frame + tap.x * p.geometry.dilation;
            if (p.geometry.reflect) frame = c.length - 1 - abs(c.length - 1 - abs(frame));
            const bool inside = depth + i < p.used_depth && unsigned(frame) < unsigned(c.length) &&
                                unsigned(c.band + tap.y) < unsigned(p.in.bands);
            const float * from = p.in.data + (c.offset + frame * int(p.in.frame_step) +
                                              (c.band + tap.y) * int(p.in.band_step) + channel.y);
            if (T::WHOLE_IN)
                values[row] = inside ? load_quad(from, 4, true) : quad{};
            else
                values[row].at[i] = inside ? *from : 0;
        }
    }
}

template <class T>
DEVICE void stage_patches(const problem & p, int depth, quad (&values)[T::ROWS],
                          typename T::operands & to) {
    if (p.before.scale && depth < p.used_depth) {
        const int channel = blockIdx.z * p.used_depth + depth, count = p.used_depth - depth;
        const quad scale = load_quad(p.before.scale + channel, count, T::WHOLE_IN);
        const quad shift = load_quad(p.before.shift + channel, count, T::WHOLE_IN);
#pragma unroll
        for (int i = 0; i < 4 * T::ROWS; i++) {
            float & x = values[i / 4].at[i % 4];
            x = clamp(x * scale.at[i % 4] + shift.at[i % 4], INFINITY);
        }
    }
#pragma unroll
    for (int i = 0; i < (1 + T::EXACT) * T::ROWS; i++) {
        const int part = i / T::ROWS,
                  row = threadIdx.x / (T::DEPTH / 4) + i % T::ROWS * T::ROW_STEP;
        float * x = values[i % T::ROWS].at;
        const half2 a = __floats2half2_rn(x[0], x[1]), b = __floats2half2_rn(x[2], x[3]);
        reinterpret_cast<uint2 &>(to.patches[part][row][depth % T::DEPTH]) = {bits_of(a),
                                                                              bits_of(b)};
        const float rounded[] = {__low2float(a), __high2float(a), __low2float(b), __high2float(b)};
#pragma unroll
        for (int j = 0; j < 4; j++) x[j] = (x[j] - rounded[j]) * LOW_SCALE;
    }
}

template <class T>
DEVICE void stage_weights(const problem & p, int depth, typename T::operands & to) {
    constexpr int PER_ROW = T::DEPTH / 8, COPIES = (1 + T::EXACT) * T::OUTPUTS * PER_ROW;
    static_assert(COPIES % T::THREADS == 0);
#pragma unroll
    for (int first = 0; first < COPIES; first += T::THREADS) {
        const unsigned i = first + threadIdx.x, column = i % PER_ROW * 8;
        const int row = i / PER_ROW % T::OUTPUTS, part = i / PER_ROW / T::OUTPUTS;
        const int output = part * p.geometry.outputs + blockIdx.z * p.outputs +
                           min(int(blockIdx.y) * T::OUTPUTS + row, p.outputs - 1);
        copy_async(&to.weights[part][row][column],
                   static_cast<const half *>(p.weights) + (output * p.depth + depth + column));
    }
}

/* Adds a depth of 32 to this warp's sums, which begin at `corner`: an output and a pixel. */
template <class T>
DEVICE void accumulate(const typename T::operands & from, int2 corner, int depth,
                       float4 (&sums)[T::M][T::N]) {
    const int lane = threadIdx.x % 32;
    uint4 a[1 + T::EXACT][T::M][2];
#pragma unroll
    for (int i = 0; i < (1 + T::EXACT) * T::M * 2; i++) {
        const int part = i / 2 / T::M, m = i / 2 % T::M,
                  column = depth + i % 2 * 16 + lane / 16 * 8;
        a[part][m][i % 2] =
            load_matrices(&from.patches[part][corner.y + 16 * m + lane % 16][column]);
    }
#pragma unroll
    for (int n = 0; n < T::N; n++) {
        const int row = corner.x + 8 * n + lane % 8, column = depth + lane / 8 * 8;
        const uint4 b = load_matrices(&from.weights[0][row][column]);
        if constexpr (T::EXACT) {
            const uint4 low = load_matrices(&from.weights[1][row][column]);
            const uint4 small = {scale_halves(b.x, 1 / LOW_SCALE), scale_halves(b.y, 1 / LOW_SCALE),
                                 scale_halves(b.z, 1 / LOW_SCALE),
                                 scale_halves(b.w, 1 / LOW_SCALE)};
#pragma unroll
            for (int m = 0; m < T::M; m++) {
                float4 step = {}, &sum = sums[m][n];
                multiply(step, a[1][m], small);
                multiply(step, a[0][m], low);
                multiply(step, a[0][m], b);
                sum = {sum.x + step.x, sum.y + step.y, sum.z + step.z, sum.w + step.w};
            }
        } else {
#pragma unroll
            for (int m = 0; m < T::M; m++) multiply(sums[m][n], a[0][m], b);
        }
    }
}

/* Everything after the filter, for one quad of outputs in each of this thread's rows. */
template <class T> DEVICE void finish(const problem & p, const typename T::memory & memory) {
    const int column = threadIdx.x % (T::OUTPUTS / 4) * 4, first = blockIdx.y * T::OUTPUTS + column;
    const int channel = blockIdx.z * p.outputs + first, count = p.outputs - first;
    if (count <= 0) return;
    const auto load = [&](const float * from, bool present, float absent) {
        return present ? load_quad(from + channel, count, p.whole_out)
                       : quad{absent, absent, absent, absent};
    };
    const quad scale = load(p.scales, true, 1), bias = load(p.bias, true, 0);
    const quad factor = load(p.after.scale, p.after.scale, 1);
    const quad shift = load(p.after.shift, p.after.scale, 0);
    const int rows = min(T::PIXELS, p.pixels - int(blockIdx.x) * T::PIXELS);
    for (int i = threadIdx.x / (T::OUTPUTS / 4); i < rows; i += T::THREADS / (T::OUTPUTS / 4)) {
        const int2 row = p.bands.split(blockIdx.x * T::PIXELS + i), clip = p.frames.split(row.x);
        const quad add = load(pixel(p.add, clip.x, clip.y, row.y), p.add.channels, 0);
        const quad gate =
            load(pixel(p.gate, clip.x, p.run.split(clip.y).x, row.y), p.gate.channels, 1);
        quad y = load_quad(&memory.sums[i][column], 4, true);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float x = activate(y.at[j] * scale.at[j] + bias.at[j] + add.at[j], p.activation);
            y.at[j] = (x * factor.at[j] + shift.at[j]) * gate.at[j];
        }
        store_quad(pixel(p.out, clip.x, clip.y, row.y) + channel, y, count, p.whole_out);
    }
}

template <class T>
static __global__ void __launch_bounds__(T::THREADS, 2) convolve(const problem p) {
    extern __shared__ quad shared[];
    auto & memory = *reinterpret_cast<typename T::memory *>(shared);
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int2 mine = {warp / T::WARP_ROWS * T::N * 8, warp % T::WARP_ROWS * T::M * 16};
    const int column = threadIdx.x % (T::DEPTH / 4) * 4;
    corner corners[T::ROWS];
#pragma unroll
    for (int i = 0; i < T::ROWS; i++)
        corners[i] =
            corner_of(p, blockIdx.x * T::PIXELS + threadIdx.x / (T::DEPTH / 4) + i * T::ROW_STEP);

    float4 sums[T::M][T::N] = {};
    for (int depth = 0, stage = 0; depth < p.used_depth + T::DEPTH; depth += T::DEPTH, stage ^= 1) {
        quad values[T::ROWS];
        if (depth < p.used_depth) {
            stage_weights<T>(p, depth, memory.stages[stage]);
            gather<T>(p, corners, depth + column, values);
        }
        if (depth) {
#pragma unroll
            for (int i = 0; i < T::DEPTH; i += 32)
                accumulate<T>(memory.stages[stage ^ 1], mine, i, sums);
        }
        if (depth < p.used_depth) stage_patches<T>(p, depth + column, values, memory.stages[stage]);
        wait_for_copies();
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < T::M * T::N; i++) {
        const int row = mine.y + i / T::N * 16 + lane / 4,
                  at = mine.x + i % T::N * 8 + lane % 4 * 2;
        const float4 sum = sums[i / T::N][i % T::N];
        reinterpret_cast<float2 &>(memory.sums[row][at]) = {sum.x, sum.y};
        reinterpret_cast<float2 &>(memory.sums[row + 8][at]) = {sum.z, sum.w};
    }
    __syncthreads();
    finish<T>(p, memory);
}

template <class T> static void launch(const problem & p, cudaStream_t stream) {
    const size_t bytes = sizeof(typename T::memory);
    const dim3 blocks(vd_ceil_div(p.pixels, T::PIXELS), vd_ceil_div(p.outputs, T::OUTPUTS),
                      p.geometry.groups);
    cudaFuncSetAttribute(convolve<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    convolve<T><<<blocks, T::THREADS, bytes, stream>>>(p);
}

/* The widest tile that still gives every multiprocessor work. Small ones take deeper steps, since
 * each step then waits mostly for memory. */
template <bool EXACT>
static void choose_tile(const problem & p, bool whole_in, cudaStream_t stream) {
    const auto fills = [&](int outputs) {
        return vd_ceil_div(p.pixels, 128) * vd_ceil_div(p.outputs, outputs) * p.geometry.groups >=
               vd_cuda_attribute(cudaDevAttrMultiProcessorCount);
    };
    if (!whole_in && p.outputs > 32)
        return launch<tile<128, 64, 32, 4, 2, EXACT, false>>(p, stream);
    if (!whole_in) return launch<tile<64, 32, 32, 4, 1, EXACT, false>>(p, stream);
    if constexpr (!EXACT)
        if (p.outputs > 64 && fills(128))
            return launch<tile<128, 128, 32, 4, 2, EXACT, true>>(p, stream);
    if (p.outputs > 32 && fills(64)) return launch<tile<128, 64, 32, 4, 2, EXACT, true>>(p, stream);
    if (fills(32)) return launch<tile<64, 32, 32, 4, 1, EXACT, true>>(p, stream);
    launch<tile<32, 32, 128, 2, 4, EXACT, true>>(p, stream);
}

static bool in_quads(const vd_view & v) {
    return uintptr_t(v.data) % sizeof(quad) == 0 &&
           (v.band_step | v.frame_step | v.clip_step) % 4 == 0;
}

void vd_cuda_conv(const void * untyped, int64_t, float *) {
    const auto & job = *static_cast<const vd_cuda_conv_job *>(untyped);
    const vd_geometry & m = job.geometry;
    const int inputs = m.inputs / m.groups, outputs = m.outputs / m.groups;
    const problem p = {
        job,
        int(job.out.clips * job.out.frames * job.out.bands),
        m.kernel.frames * m.kernel.bands * inputs,
        outputs,
        divisor(inputs),
        divisor(m.kernel.bands),
        divisor(job.out.bands),
        divisor(job.out.frames),
        divisor(job.gate_run),
        outputs % 4 == 0 && in_quads(job.out) && in_quads(job.add) && in_quads(job.gate),
    };
    const bool whole_in = inputs % 4 == 0 && in_quads(job.in);
    const cudaStream_t stream = vd_cuda_stream(job.backend);
    job.narrow ? choose_tile<false>(p, whole_in, stream) : choose_tile<true>(p, whole_in, stream);
}
