#include "device.h"

#include "layers/form.h"

#include <ggml-backend-impl.h>
#include <ggml-cpu.h>
#include <stdio.h>
#include <string.h>

/* One GEMM tile of 10 s windows: more only push the activations out of the cache. */
enum { RECURRENT_CLIPS = 6, RECURRENT_SAMPLES = RECURRENT_CLIPS * 10 * VD_SAMPLE_RATE };

static void discard(enum ggml_log_level level, const char * text, void * user) {
    (void)level, (void)text, (void)user;
}

/* This library's ggml is its own hidden copy. */
__attribute__((constructor)) static void silence_ggml(void) {
    ggml_log_set(discard, NULL);
}

vd_device vd_find_device(vd_model_options options, vd_escape * escape) {
    const char * name = options.device ? options.device : "cpu";
    if (strcmp(name, "cpu") && strncmp(name, "cpu:", 4))
        vd_fail(escape, VD_BAD_DEVICE, "the device '%s' is unknown", name);
    vd_device device = {
        .ggml = ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0),
        .form = &vd_fused_form,
        .kernels = vd_find_kernels(name[3] ? name + 4 : NULL),
    };
    if (!device.kernels)
        vd_fail(escape, VD_BAD_DEVICE, "this CPU cannot run the kernels '%s'", name + 4);
    device.narrow = options.precision == VD_FAST && vd_narrow_is_faster(device.kernels);
    snprintf(device.name, sizeof device.name, "cpu:%s", device.kernels->name);
    return device;
}

int32_t vd_device_batch(const vd_device * device, const vd_architecture * architecture,
                        int64_t n_samples) {
    (void)device;
    if (!architecture->recurrent) return 1;
    return (int32_t)vd_max(1, vd_min(RECURRENT_CLIPS, RECURRENT_SAMPLES / vd_max(n_samples, 1)));
}

static size_t cache_line(ggml_backend_buffer_type_t type) {
    (void)type;
    return 64;
}

static ggml_backend_buffer_t large_pages(ggml_backend_buffer_type_t type, size_t size) {
    (void)type;
    ggml_backend_buffer_t buffer =
        ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    if (buffer) vd_prefer_large_pages(ggml_backend_buffer_get_base(buffer), size);
    return buffer;
}

/* ggml aligns CPU tensors to 32 bytes, so that every second 64-byte vector would straddle lines. */
ggml_backend_buffer_type_t vd_activation_memory(const vd_device * device, vd_arena * storage,
                                                vd_escape * escape) {
    (void)device;
    ggml_backend_buffer_type_t type = vd_alloc(storage, escape, sizeof *type);
    *type = *ggml_backend_cpu_buffer_type();
    type->iface.get_alignment = cache_line;
    type->iface.alloc_buffer = large_pages;
    return type;
}
