/* How a builder reads its GGUF.
 *
 * A builder first runs once when its model loads. Then these functions and the layers read the
 * file, check shapes, fold and pack, and record what they made in slots. Later builds only replay
 * the slots, in order. So which of them a builder calls must not depend on its input. */
#pragma once

#include "layers/graph.h"

/* Tensor names are relative to the scopes that have been entered, joined by dots. */
void vd_enter(vd_graph * g, const char * format, ...) VD_PRINTF(2, 3);
void vd_leave(vd_graph * g);
const char * vd_name(vd_graph * g, const char * format, ...) VD_PRINTF(2, 3);

/* Whether there is a tensor or scope of this name. */
bool vd_has(vd_graph * g, const char * name);
/* How many there are in a row, numbered from `first` by the format's %d; at least one must be. */
int vd_count(vd_graph * g, const char * format, int first);
/* The size of one of a tensor's axes, counted from the slowest. */
int vd_size(vd_graph * g, const char * name, int axis);

/* Metadata, by its full key, which must lie in [low, high]. */
double vd_option(vd_graph * g, const char * key, double low, double high);
const int * vd_options(vd_graph * g, const char * key, int count, int low, int high);
/* The index of its text in a NULL-terminated list. */
int vd_choice(vd_graph * g, const char * key, const char * const * choices);

typedef struct {
    int rank;
    int64_t sizes[VD_MAX_RANK]; /* slowest first; 0 takes any size */
} vd_shape;
#define VD_SHAPE(...) ((vd_shape){VD_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* A small tensor as it is stored: its values, or a ggml tensor with its axes reversed. */
const float * vd_values(vd_graph * g, const char * name, vd_shape shape);
vd_node * vd_parameter(vd_graph * g, const char * name, vd_shape shape);

/* ---- For writing layers ---- */

/* The next slot: zeroed while g->loading, and later as it was left then. */
void * vd_slot(vd_graph * g, size_t size);

/* Only while g->loading. The name is `name`, a dot and `leaf`; either may be empty. */
const vd_stored * vd_read(vd_graph * g, const char * name, const char * leaf, vd_shape shape);
const vd_stored * vd_peek(vd_graph * g, const char * name, const char * leaf); /* or NULL */
float * vd_temporary(vd_graph * g, int64_t floats);
/* A tensor [ne0, ne1] that lasts with the model, on its device. */
vd_node * vd_constant(vd_graph * g, enum ggml_type type, int64_t ne0, int64_t ne1,
                      const void * values);

/* Ends the first build: refuses tensors that nothing read, and uploads the constants. */
void vd_weights_finish(vd_graph * g);
void vd_weights_free(vd_weights * weights);
