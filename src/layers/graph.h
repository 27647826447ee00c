/* One build of a network's ggml graph.
 *
 * Every activation is a ggml tensor with ne = [channels, bands, frames, clips]; a 1-D network has
 * one band. Builders may use ggml's own ops, with g->ctx, for light glue between layers. */
#pragma once

#include "base/file.h"
#include "kernels/kernels.h"

#include <ggml-backend.h>
#include <ggml.h>

typedef struct ggml_tensor vd_node;
typedef struct vd_form vd_form;
enum { VD_CHANNELS, VD_BANDS, VD_FRAMES, VD_CLIPS }; /* indexes of ne */

/* The ggml contexts that hold tensors' descriptions. More are added as needed. */
typedef struct {
    struct ggml_context ** all;
    int count, used;
} vd_contexts;

/* What the first build of a model records for all later ones: see weights.h. */
typedef struct {
    vd_file file;
    vd_arena small, large;
    struct vd_slot * first_slot;
    vd_contexts constants;
    ggml_backend_buffer_t buffer; /* of the constants */
    bool takes_masks;
} vd_weights;

/* Where and how a model runs. */
typedef struct {
    char name[48];
    ggml_backend_dev_t ggml;
    const vd_form * form;
    enum ggml_status (*compute)(ggml_backend_t, struct ggml_cgraph *);
    const vd_kernels * kernels; /* the front end uses them on every device */
    vd_precision precision;     /* the lowest that its products may have */
    bool is_gpu;
    bool splits_products;  /* it rounds the operands of a stock product, and must not */
    int64_t graph_samples; /* the most in one graph, padding included; 0: one clip */
    size_t share;          /* bytes of a GPU that one run may keep */
} vd_device;

typedef struct vd_transfer {
    struct vd_transfer * next;
    vd_node * node;
    void * host;       /* an input's or a constant's values */
    const char * name; /* an output's */
    bool is_stage;
} vd_transfer;

typedef struct {
    struct ggml_context * ctx;
    const vd_device * device;
    const vd_weights * weights;
    vd_escape escape;
    vd_arena arena; /* lasts as long as this graph */
    vd_contexts contexts;

    const vd_clip * clips;
    int n_clips;
    int64_t n_samples; /* of the longest clip */
    bool ragged;       /* some are shorter: see lengths.h */
    struct vd_note *lengths, *length_tensors;
    bool keep_stages;
    vd_transfer *inputs, *outputs; /* the newest first */

    ggml_backend_t backend;
    vd_pool * pool;
    int64_t scratch_floats; /* the most that a kernel needs on one thread */
    float * scratch;

    vd_weights * loading; /* NULL after the first build */
    vd_arena temporary;   /* cleared after each layer's weights are read */
    vd_transfer * constants;
    struct vd_slot * slot;
    char scope[2 * VD_MAX_NAME];
    int scope_starts[8], scope_depth;
} vd_graph;

#define vd_require(g, condition, ...)                                                              \
    ((condition) ? (void)0 : vd_fail(&(g)->escape, VD_BAD_MODEL, __VA_ARGS__))

/* ggml aborts when a context is full. This leaves room in g->ctx for 256 more tensors; every layer
 * calls it, and so must a loop that makes many tensors by itself. */
void vd_reserve(vd_graph * g);
struct ggml_context * vd_context_with_room(vd_contexts * contexts, vd_escape * escape);
void vd_contexts_free(vd_contexts * contexts);

/* A tensor whose values, zeros at first, the caller writes to *host now. Without `host` they
 * are the samples of the clips, which must be of one length. */
vd_node * vd_input(vd_graph * g, enum ggml_type type, const int64_t ne[4], void * host);

/* Named outputs. A stage is kept only when the caller asks for stages. */
void vd_result(vd_graph * g, const char * name, vd_node * x);
void vd_stage(vd_graph * g, const char * name, vd_node * x);

/* The ggml graph of every tensor that was made, in that order. */
struct ggml_cgraph * vd_graph_finish(vd_graph * g);
/* Forgets one build, keeping the contexts for the next. */
void vd_graph_clear(vd_graph * g);
