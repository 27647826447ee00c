/* The whole recurrence of an LSTM or GRU layer in one launch, in float32. A block takes one
 * direction of four clips, and keeps as many rows of the weights in shared memory as fit. */
#include "cuda/primitives.cuh"

#include <algorithm>

constexpr int CLIPS = 4, THREADS = 512;

DEVICE void accumulate(quad & sums, const float * weights, int gates, const quad * state,
                       int rows) {
#pragma unroll 16
    for (int k = 0; k < rows; k++) {
        const float weight = weights[k * gates];
        const quad h = state[k];
#pragma unroll
        for (int i = 0; i < CLIPS; i++) sums.at[i] += weight * h.at[i];
    }
}

static __global__ void __launch_bounds__(THREADS)
    recur(const vd_cuda_recurrent_job job, const int gates, const int kept_rows) {
    extern __shared__ quad shared[]; /* a quad holds one value of each clip */
    const int width = job.width, direction = blockIdx.y, frames = job.in.frames;
    quad *state = shared, *cell = state + width, *sums = cell + width;
    float * kept = reinterpret_cast<float *>(sums + gates);
    const float * weights = direction ? job.recurrent[1] : job.recurrent[0];
    for (int i = threadIdx.x; i < 2 * width; i += THREADS) state[i] = {};
    for (int i = threadIdx.x; i < kept_rows * gates; i += THREADS) kept[i] = weights[i];

    /* Going backwards starts at the clip's own end. The last block repeats its last clip. */
    const auto at = [&](const vd_view & v, int index, int step) {
        const int clip = min(int(blockIdx.x) * CLIPS + index, int(job.in.clips) - 1);
        const int length = length_of(job.lengths, clip, frames);
        return pixel(v, clip, direction && step < length ? length - 1 - step : step, 0);
    };
    for (int step = 0; step < frames; step++) {
        __syncthreads();
        for (int gate = threadIdx.x; gate < gates; gate += THREADS) {
            const bool apart = job.cell == VD_GRU && gate >= 2 * width;
            const float bias = job.bias ? job.bias[direction * gates + gate] : 0;
            quad in, sum = {bias, bias, bias, bias};
#pragma unroll
            for (int i = 0; i < CLIPS; i++)
                in.at[i] = apart ? 0 : at(job.in, i, step)[direction * gates + gate];
            accumulate(sum, kept + gate, gates, state, kept_rows);
            accumulate(sum, weights + kept_rows * gates + gate, gates, state + kept_rows,
                       width - kept_rows);
#pragma unroll
            for (int i = 0; i < CLIPS; i++) sum.at[i] += in.at[i];
            sums[gate] = sum;
        }
        __syncthreads();
        for (int index = threadIdx.x; index < width * CLIPS; index += THREADS) {
            const int unit = index / CLIPS, i = index % CLIPS;
            const auto gate = [&](int number) { return sums[number * width + unit].at[i]; };
            float &h = state[unit].at[i], &c = cell[unit].at[i];
            if (job.cell == VD_LSTM) {
                c = sigmoid(gate(1)) * c + sigmoid(gate(0)) * tanhf(gate(2));
                h = sigmoid(gate(3)) * tanhf(c);
            } else {
                const float in = at(job.in, i, step)[direction * gates + 2 * width + unit];
                const float fresh = tanhf(sigmoid(gate(0)) * gate(2) + in);
                h = sigmoid(gate(1)) * (h - fresh) + fresh;
            }
            at(job.out, i, step)[direction * width + unit] = h;
        }
    }
}

void vd_cuda_recurrent(const void * untyped, int64_t, float *) {
    const auto & job = *static_cast<const vd_cuda_recurrent_job *>(untyped);
    const cudaStream_t stream = vd_cuda_stream(job.backend);
    const int gates = job.in.channels / job.directions, row = gates * sizeof(float);
    const int most = vd_cuda_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const int fixed = (2 * job.width + gates) * sizeof(quad);
    const int kept_rows = std::min(job.width, (most - fixed) / row);
    cudaFuncSetAttribute(recur, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
    const dim3 blocks(vd_ceil_div(job.in.clips, CLIPS), job.directions);
    recur<<<blocks, THREADS, fixed + kept_rows * row, stream>>>(job, gates, kept_rows);
}
