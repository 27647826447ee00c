#include "layers/graph.h"

#include <stdlib.h>

enum { CONTEXT_TENSORS = 2048, RESERVED_TENSORS = 256 };

struct ggml_context * vd_context_with_room(vd_contexts * c, vd_escape * escape) {
    const size_t full = (CONTEXT_TENSORS - RESERVED_TENSORS) * ggml_tensor_overhead();
    if (c->used && ggml_used_mem(c->all[c->used - 1]) < full) return c->all[c->used - 1];
    if (c->used == c->count) {
        struct ggml_context ** all = realloc(c->all, (c->count + 1) * sizeof *all);
        if (!all) vd_fail(escape, VD_NO_MEMORY, "out of memory");
        c->all = all;
        c->all[c->count++] = ggml_init(
            (struct ggml_init_params){CONTEXT_TENSORS * ggml_tensor_overhead(), NULL, true});
    }
    ggml_reset(c->all[c->used]);
    return c->all[c->used++];
}

void vd_contexts_free(vd_contexts * c) {
    for (int i = 0; i < c->count; i++) ggml_free(c->all[i]);
    free(c->all);
}

void vd_reserve(vd_graph * g) {
    g->ctx = vd_context_with_room(&g->contexts, &g->escape);
}

static void push(vd_graph * g, vd_transfer ** list, vd_transfer transfer) {
    transfer.next = *list;
    *list = vd_alloc(&g->arena, &g->escape, sizeof transfer);
    **list = transfer;
}

vd_node * vd_input(vd_graph * g, enum ggml_type type, const int64_t ne[4], void * host) {
    vd_reserve(g);
    vd_node * x = ggml_new_tensor(g->ctx, type, 4, ne);
    ggml_set_input(x);
    push(g, &g->inputs, (vd_transfer){.node = x});
    if (host)
        *(void **)host = g->inputs->host = vd_alloc_zeros(&g->arena, &g->escape, ggml_nbytes(x));
    return x;
}

static void output(vd_graph * g, const char * name, vd_node * x, bool is_stage) {
    vd_reserve(g);
    if (x->view_src) x = ggml_cont(g->ctx, x);
    ggml_set_output(x);
    push(g, &g->outputs, (vd_transfer){.node = x, .name = name, .is_stage = is_stage});
}

void vd_result(vd_graph * g, const char * name, vd_node * x) {
    output(g, name, x, false);
}

void vd_stage(vd_graph * g, const char * name, vd_node * x) {
    if (g->keep_stages) output(g, name, x, true);
}

/* Adding the tensors one by one also keeps ggml's recursion shallow. */
struct ggml_cgraph * vd_graph_finish(vd_graph * g) {
    size_t count = 0;
    for (int i = 0; i < g->contexts.used; i++)
        count += ggml_used_mem(g->contexts.all[i]) / ggml_tensor_overhead();
    for (int i = 0; i < g->weights->constants.used; i++)
        count += ggml_used_mem(g->weights->constants.all[i]) / ggml_tensor_overhead();
    const size_t size = ggml_graph_overhead_custom(count, false);
    struct ggml_context * ctx =
        ggml_init((struct ggml_init_params){size, vd_alloc(&g->arena, &g->escape, size), true});
    struct ggml_cgraph * graph = ggml_new_graph_custom(ctx, count, false);
    ggml_free(ctx); /* the graph itself is in the arena */
    for (int i = 0; i < g->contexts.used; i++)
        for (vd_node * x = ggml_get_first_tensor(g->contexts.all[i]); x;
             x = ggml_get_next_tensor(g->contexts.all[i], x))
            ggml_build_forward_expand(graph, x);
    return graph;
}

void vd_graph_clear(vd_graph * g) {
    vd_arena_clear(&g->arena);
    vd_arena_clear(&g->temporary);
    g->contexts.used = 0;
    g->inputs = g->outputs = g->constants = NULL;
    g->lengths = g->length_tensors = NULL;
    g->slot = NULL;
    g->scratch_floats = 0;
}
