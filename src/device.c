#include "device.h"

#include "activations.h"
#include "cuda/cuda.h"
#include "layers/stock/stock.h"

#include <ggml-cpu.h>
#include <ggml-impl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* One GEMM tile of 10 s windows: more only push the activations out of the cache. */
    RECURRENT_CLIPS = 6,
    RECURRENT_SAMPLES = RECURRENT_CLIPS * 10 * VD_SAMPLE_RATE,
    STOCK_SAMPLES = 20 * VD_SAMPLE_RATE,
    GPU_CLIPS = 256,
    GPU_SAMPLES = 200 * VD_SAMPLE_RATE,
    GPU_RECURRENT_FACTOR = 2, /* a recurrence takes as long for one clip as for many */
    GPU_SHARES = 10,          /* of the free memory: several models, with several runs each */
    GPU_NODES_AT_ONCE = 4096,
};

static _Atomic pid_t gpu_process; /* the one that opened a GPU, or 0 */

static void discard(enum ggml_log_level level, const char * text, void * user) {
    (void)level, (void)text, (void)user;
}

/* This library's ggml is its own hidden copy. */
__attribute__((constructor)) static void silence_ggml(void) {
    ggml_log_set(discard, NULL);
}

static vd_device find_cpu(const char * variant, vd_precision precision, vd_escape * escape) {
    const bool stock = variant && !strcmp(variant, "stock");
    vd_device device = {
        .ggml = ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0),
        .form = stock ? &vd_stock_form : &vd_fused_form,
        .compute = ggml_backend_graph_compute,
        .kernels = vd_find_kernels(stock ? NULL : variant),
        .graph_samples = stock ? STOCK_SAMPLES : 0,
    };
    if (!device.kernels)
        vd_fail(escape, VD_BAD_DEVICE, "this CPU cannot run the kernels '%s'", variant);
    device.precision = stock ? VD_EXACT : vd_min(precision, vd_lowest_precision(device.kernels));
    snprintf(device.name, sizeof device.name, "cpu:%s", stock ? variant : device.kernels->name);
    return device;
}

/* `variant` is NULL, or "N", "stock" or "N:stock". Returns -1 for anything else. */
static long gpu_index(const char * variant, bool * stock) {
    *stock = variant && !strcmp(variant, "stock");
    if (!variant || *stock) return 0;
    char * rest;
    const long index = strtol(variant, &rest, 10);
    *stock = !strcmp(rest, ":stock");
    return *variant >= '0' && *variant <= '9' && (!*rest || *stock) ? index : -1;
}

/* An unrolled recurrence has some 100,000 nodes, and Vulkan holds a descriptor set for each one
 * that it is given at once. */
static enum ggml_status compute_in_parts(ggml_backend_t backend, struct ggml_cgraph * graph) {
    enum ggml_status status = GGML_STATUS_SUCCESS;
    for (int first = 0, end; first < graph->n_nodes && status == GGML_STATUS_SUCCESS; first = end) {
        end = (int)vd_min(first + GPU_NODES_AT_ONCE, graph->n_nodes);
        struct ggml_cgraph part = ggml_graph_view(graph, first, end);
        status = ggml_backend_graph_compute(backend, &part);
    }
    return status;
}

static bool is_forked(void) {
    return gpu_process && gpu_process != getpid();
}

void vd_refuse_forked(vd_escape * escape) {
    if (is_forked())
        vd_fail(escape, VD_BAD_DEVICE,
                "this process was forked from one that uses the GPU: use 'spawn'");
}

static vd_device find_gpu(const char * kind, const char * backend, long index, bool stock,
                          vd_precision precision, vd_escape * escape) {
    if (strcmp(kind, VD_GPU))
        vd_fail(escape, VD_BAD_DEVICE,
                "the device '%s' is not built: install with -Ccmake.define.VD_GPU=%s", kind, kind);
    vd_refuse_forked(escape);
    const ggml_backend_reg_t registry = ggml_backend_reg_by_name(backend);
    const long count = registry ? (long)ggml_backend_reg_dev_count(registry) : 0;
    if (!count)
        vd_fail(escape, VD_BAD_DEVICE, "the device '%s' is absent: no such GPU, or no driver",
                kind);
    if (index >= count)
        vd_fail(escape, VD_BAD_DEVICE, "the device '%s:%ld' is absent: the last is %s:%ld", kind,
                index, kind, count - 1);
    gpu_process = getpid();
    vd_device device = {
        .ggml = ggml_backend_reg_dev_get(registry, index),
        .form = &vd_stock_form,
        .compute = compute_in_parts,
        .kernels = vd_find_kernels(NULL),
        .precision = vd_min(precision, VD_FAST),
        .is_gpu = true,
        .splits_products = precision == VD_EXACT,
        .graph_samples = GPU_SAMPLES,
    };
    snprintf(device.name, sizeof device.name, "%s:%ld%s", kind, index, stock ? ":stock" : "");
#ifdef GGML_USE_CUDA
    bool has_kernels;
    const char * problem = vd_cuda_open((int)index, &has_kernels);
    if (problem) vd_fail(escape, VD_BAD_DEVICE, "%s cannot be used: %s", device.name, problem);
    if (has_kernels && !stock) {
        device.form = &vd_cuda_form;
        device.compute = vd_cuda_compute;
    }
#endif
    if (!vd_spare_memory(device.ggml))
        vd_fail(escape, VD_NO_MEMORY, "out of memory on %s", device.name);
    return device;
}

vd_device vd_find_device(vd_model_options options, const vd_architecture * architecture,
                         vd_escape * escape) {
    static const struct {
        const char *kind, *backend;
    } KINDS[] = {{"cpu"}, {"cuda", "CUDA"}, {"metal", "MTL"}, {"vulkan", "Vulkan"}};
    if ((unsigned)options.precision > VD_INT8)
        vd_fail(escape, VD_BAD_DEVICE, "the precision %d is unknown", (int)options.precision);
    const char * name = options.device ? options.device : "cpu";
    const size_t length = strcspn(name, ":");
    const char * variant = name[length] ? name + length + 1 : NULL;
    bool stock;
    const long index = gpu_index(variant, &stock);
    for (int i = 0; i < VD_COUNT(KINDS); i++) {
        if (strlen(KINDS[i].kind) != length || strncmp(name, KINDS[i].kind, length)) continue;
        if (!KINDS[i].backend) return find_cpu(variant, options.precision, escape);
        if (index < 0) break;
        /* A recurrence compounds the rounding of float16, and takes most of the time anyway. */
        const vd_precision precision = architecture->recurrent ? VD_EXACT : options.precision;
        const vd_device device =
            find_gpu(KINDS[i].kind, KINDS[i].backend, index, stock, precision, escape);
        if (architecture->recurrent && options.precision == VD_EXACT &&
            device.form == &vd_stock_form)
            vd_fail(escape, VD_BAD_DEVICE,
                    "%s cannot run the recurrent network %s at the precision 'exact': use 'fast'",
                    device.name, architecture->name);
        return device;
    }
    vd_fail(escape, VD_BAD_DEVICE,
            "the device '%s' is unknown: there are cpu, cuda, metal and vulkan", name);
}

bool vd_device_is_lost(const vd_device * device) {
    return device->is_gpu && is_forked();
}

void vd_device_prepare(vd_device * device, vd_graph * trial) {
    if (device->form == &vd_fused_form) return;
    struct ggml_cgraph * graph = vd_graph_finish(trial);
    vd_require_ops(trial, graph);
    if (!device->is_gpu) return;
    size_t bytes;
    const ggml_gallocr_t planner = ggml_gallocr_new(ggml_backend_dev_buffer_type(device->ggml));
    ggml_gallocr_reserve_n_size(planner, graph, NULL, NULL, &bytes);
    ggml_gallocr_free(planner);
    device->share = vd_spare_memory(device->ggml) / GPU_SHARES;
    const double trials = (double)device->share / bytes;
    device->graph_samples = vd_min(GPU_SAMPLES, (int64_t)(trials * trial->clips->n_samples));
}

int32_t vd_device_batch(const vd_device * device, const vd_architecture * architecture,
                        int64_t n_samples) {
    int64_t clips = GPU_CLIPS, samples = device->graph_samples;
    if (architecture->recurrent && device->is_gpu)
        samples *= GPU_RECURRENT_FACTOR;
    else if (architecture->recurrent)
        clips = RECURRENT_CLIPS, samples = RECURRENT_SAMPLES;
    return (int32_t)vd_max(1, vd_min(clips, samples / vd_max(n_samples, 1)));
}
