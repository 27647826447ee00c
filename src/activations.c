#include "activations.h"

#include <pthread.h>

enum { HEADROOM = 256 << 20 };

/* Graphs under way read-lock `turns`. One that waits to be alone holds `door`, so none starts. */
static pthread_rwlock_t turns = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t allocating = PTHREAD_MUTEX_INITIALIZER;

size_t vd_spare_memory(ggml_backend_dev_t gpu) {
    size_t free, total;
    ggml_backend_dev_memory(gpu, &free, &total);
    return free > HEADROOM ? free - HEADROOM : 0;
}

static ggml_backend_buffer_t on_gpu(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = NULL;
    pthread_mutex_lock(&allocating);
    if (size <= vd_spare_memory(type->device))
        buffer = ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(type->device), size);
    pthread_mutex_unlock(&allocating);
    return buffer;
}

static ggml_backend_buffer_t on_large_pages(ggml_backend_buffer_type_t type, size_t size) {
    (void)type;
    ggml_backend_buffer_t buffer =
        ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    if (buffer) vd_prefer_large_pages(ggml_backend_buffer_get_base(buffer), size);
    return buffer;
}

/* ggml aligns CPU tensors to 32 bytes, so that every second 64-byte vector would straddle lines. */
static size_t cache_line(ggml_backend_buffer_type_t type) {
    (void)type;
    return 64;
}

vd_memory vd_memory_on(const vd_device * device) {
    vd_memory memory = {device, *ggml_backend_dev_buffer_type(device->ggml)};
    memory.type.iface.alloc_buffer = device->is_gpu ? on_gpu : on_large_pages;
    if (!device->is_gpu) memory.type.iface.get_alignment = cache_line;
    return memory;
}

void vd_memory_free(vd_memory * memory) {
    ggml_gallocr_free(memory->allocator);
    memory->allocator = NULL;
}

static bool allocate(vd_memory * memory, struct ggml_cgraph * graph) {
    if (!memory->allocator) memory->allocator = ggml_gallocr_new(&memory->type);
    if (ggml_gallocr_reserve(memory->allocator, graph) &&
        ggml_gallocr_alloc_graph(memory->allocator, graph))
        return true;
    vd_memory_free(memory);
    return false;
}

/* GPU kernels count a tensor's elements in 32 bits. */
static bool is_addressable(struct ggml_cgraph * graph) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
        if (ggml_nelements(ggml_graph_node(graph, i)) > INT32_MAX) return false;
    return true;
}

static void take_turn(vd_memory * memory, bool alone) {
    vd_memory_release(memory);
    pthread_mutex_lock(&door);
    alone ? pthread_rwlock_wrlock(&turns) : pthread_rwlock_rdlock(&turns);
    pthread_mutex_unlock(&door);
    memory->has_turn = true;
}

bool vd_memory_place(vd_memory * memory, struct ggml_cgraph * graph, bool wait) {
    if (!memory->device->is_gpu) return allocate(memory, graph);
    if (!is_addressable(graph)) return false;
    take_turn(memory, false);
    if (allocate(memory, graph)) return true;
    if (!wait) return false;
    take_turn(memory, true);
    return allocate(memory, graph);
}

void vd_memory_release(vd_memory * memory) {
    if (!memory->has_turn) return;
    if (memory->allocator &&
        ggml_gallocr_get_buffer_size(memory->allocator, 0) > memory->device->share)
        vd_memory_free(memory);
    memory->has_turn = false;
    pthread_rwlock_unlock(&turns);
}
