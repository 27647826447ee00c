/* The CUDA form: the stock form, but for the two layers that suit ggml's ops badly.
 *
 * Each of those is a custom op. ggml's back end knows none, so vd_cuda_compute hands it the
 * stretches of stock ops between them, and launches the kernels on the same stream. */
#pragma once

#include "layers/graph.h"

extern const vd_form vd_cuda_form;

/* Returns NULL, or why the GPU cannot be used: ggml would abort. The kernels need compute
 * capability 8.0, of the GPU and of the build. */
const char * vd_cuda_open(int device, bool * has_kernels);
enum ggml_status vd_cuda_compute(ggml_backend_t backend, struct ggml_cgraph * graph);
