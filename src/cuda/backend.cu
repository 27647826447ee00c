#include "cuda/jobs.h"

#include <ggml-backend-impl.h>
#include <ggml-cuda/common.cuh>

static __global__ void probe() {}

const char * vd_cuda_open(int device, bool * has_kernels) {
    cudaFuncAttributes attributes = {};
    cudaError_t error = cudaSetDevice(device);
    if (!error) error = cudaFuncGetAttributes(&attributes, probe);
    *has_kernels = attributes.ptxVersion >= 80;
    cudaGetLastError(); /* or ggml would take it for its own */
    return error ? cudaGetErrorString(error) : nullptr;
}

cudaStream_t vd_cuda_stream(ggml_backend_t backend) {
    auto * context = static_cast<ggml_backend_cuda_context *>(backend->context);
    ggml_cuda_set_device(context->device);
    return context->stream();
}

int vd_cuda_attribute(cudaDeviceAttr attribute) {
    int value = 0;
    cudaDeviceGetAttribute(&value, attribute, ggml_cuda_get_device());
    return value;
}

static void compute_stock(ggml_backend_t backend, ggml_cgraph * graph, int first, int end) {
    ggml_cgraph stretch = ggml_graph_view(graph, first, end);
    if (first < end) ggml_backend_graph_compute_async(backend, &stretch);
}

ggml_status vd_cuda_compute(ggml_backend_t backend, ggml_cgraph * graph) {
    int first = 0;
    for (int i = 0; i < graph->n_nodes; i++) {
        ggml_tensor * node = graph->nodes[i];
        if (node->op != GGML_OP_CUSTOM) continue;
        compute_stock(backend, graph, first, i);
        first = i + 1;
        ggml_custom_op_params custom;
        memcpy(&custom, node->op_params, sizeof custom);
        custom.fun(node, 0, 1, custom.userdata);
        if (cudaGetLastError() != cudaSuccess) return GGML_STATUS_FAILED;
    }
    compute_stock(backend, graph, first, graph->n_nodes);
    return cudaStreamSynchronize(vd_cuda_stream(backend)) == cudaSuccess ? GGML_STATUS_SUCCESS
                                                                         : GGML_STATUS_FAILED;
}
