/* What form.c asks of the CUDA kernels. Pointers are the GPU's, and views are as in kernels.h. */
#pragma once

#ifdef __cplusplus
#include <cmath>
#include <ggml-backend.h>
#define _Noreturn [[noreturn]]
extern "C" {
#endif

#include "cuda/cuda.h"

enum {
    VD_CUDA_DEPTH_STEP = 128, /* rows of weights are padded to a multiple of this */
    VD_CUDA_MAX_WIDTH = 1024, /* of a recurrent layer, whose state must fit in shared memory */
};

/* The arithmetic of vd_conv_job. */
typedef struct {
    ggml_backend_t backend;
    vd_view in, out, add, gate;
    vd_view lengths; /* optional: each clip's input frames, as int32 */
    vd_geometry geometry;
    /* float16 [outputs][depth], each row divided by its scale; unless `narrow`, then the same again
     * with what that rounding lost. */
    const void * weights;
    int depth;
    bool narrow;
    const float *scales, *bias;
    vd_affine before, after;
    vd_activation activation;
    int gate_run;
} vd_cuda_conv_job;

/* The arithmetic of vd_recurrent_job. */
typedef struct {
    ggml_backend_t backend;
    vd_view in, out, lengths;
    vd_cell cell;
    int width, directions;
    const float * recurrent[2]; /* [width][gates] */
    const float * bias;
} vd_cuda_recurrent_job;

/* Each launches its kernel, and does not wait. */
vd_task vd_cuda_conv, vd_cuda_recurrent;

#ifdef __cplusplus
}

cudaStream_t vd_cuda_stream(ggml_backend_t backend);
int vd_cuda_attribute(cudaDeviceAttr attribute); /* of the current device */
#endif
