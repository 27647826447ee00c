/* Where a run's activations live, and how runs share a GPU's memory.
 *
 * Each run keeps what it took, up to its share. A graph that needs more takes it if it is free, and
 * gives it back afterwards. If it is not free, the graph can wait until no other is under way. */
#pragma once

#include "layers/graph.h"

#include <ggml-alloc.h>
#include <ggml-backend-impl.h>

typedef struct {
    const vd_device * device;
    struct ggml_backend_buffer_type type;
    ggml_gallocr_t allocator;
    bool has_turn; /* on the GPU, between vd_memory_place and vd_memory_release */
} vd_memory;

vd_memory vd_memory_on(const vd_device * device);
/* Gives each tensor its address. Returns whether the graph fits: at once, or with `wait` alone. */
bool vd_memory_place(vd_memory * memory, struct ggml_cgraph * graph, bool wait);
/* Ends the use of those addresses. It must follow vd_memory_place, whatever that returned. */
void vd_memory_release(vd_memory * memory);
void vd_memory_free(vd_memory * memory);

/* The bytes of a GPU that are free, less what its libraries take unasked and abort without. */
size_t vd_spare_memory(ggml_backend_dev_t gpu);
