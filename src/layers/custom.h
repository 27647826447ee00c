/* A kernel as one custom ggml op. */
#pragma once

#include "layers/form.h"

#include <string.h>

enum { VD_MAX_OPERANDS = 5 };

typedef struct {
    vd_view * view;
    vd_node * node; /* may be NULL */
} vd_operand;
typedef vd_operand vd_operands[VD_MAX_OPERANDS];

/* The job must be in the graph's arena, and hold `out` and the operands' views. A GPU's kernel has
 * no plan: its task is called once, and launches it. */
vd_node * vd_custom(vd_graph * g, const vd_kernel * kernel, void * job, vd_view * out,
                    const int64_t * ne, vd_place place, const vd_operands operands);

/* Declares `job`, a copy in the graph's arena of the given fields. */
#define VD_JOB(type, ...)                                                                          \
    type * job =                                                                                   \
        memcpy(vd_alloc(&g->arena, &g->escape, sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static inline vd_affine vd_affine_of(vd_scaling s) {
    return s.scale ? (vd_affine){s.scale->data, s.shift->data} : (vd_affine){0};
}
