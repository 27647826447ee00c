#include "layers/weights.h"

#include <ggml-alloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct vd_slot {
    struct vd_slot * next;
    max_align_t value[];
} slot;

typedef struct {
    char text[4 * VD_MAX_NAME];
} full_name;

void * vd_slot(vd_graph * g, size_t size) {
    if (g->loading)
        *(g->slot ? &g->slot->next : &g->loading->first_slot) =
            vd_alloc_zeros(&g->loading->small, &g->escape, sizeof(slot) + size);
    g->slot = g->slot ? g->slot->next : g->weights->first_slot;
    return g->slot->value;
}

#define FORMAT(buffer, size, format)                                                               \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(buffer, size, format, arguments);                                                    \
    va_end(arguments)

static full_name join(const vd_graph * g, const char * name, const char * leaf) {
    full_name full;
    snprintf(full.text, sizeof full.text, "%s%s%s%s%s", g->scope, *g->scope && *name ? "." : "",
             name, (*g->scope || *name) && *leaf ? "." : "", leaf);
    return full;
}

void vd_enter(vd_graph * g, const char * format, ...) {
    if (!g->loading) return;
    char name[VD_MAX_NAME];
    FORMAT(name, sizeof name, format);
    const full_name scope = join(g, name, "");
    vd_require(g,
               g->scope_depth < VD_COUNT(g->scope_starts) && strlen(scope.text) < sizeof g->scope,
               "the name '%s' is too long", scope.text);
    g->scope_starts[g->scope_depth++] = (int)strlen(g->scope);
    strcpy(g->scope, scope.text);
}

void vd_leave(vd_graph * g) {
    if (g->loading) g->scope[g->scope_starts[--g->scope_depth]] = 0;
}

const char * vd_name(vd_graph * g, const char * format, ...) {
    if (!g->loading) return "";
    char * name = vd_alloc(&g->arena, &g->escape, VD_MAX_NAME);
    FORMAT(name, VD_MAX_NAME, format);
    return name;
}

const vd_stored * vd_peek(vd_graph * g, const char * name, const char * leaf) {
    const full_name full = join(g, name, leaf);
    const vd_stored * t = vd_file_first_from(&g->weights->file, full.text);
    return t && !strcmp(t->name, full.text) ? t : NULL;
}

static bool exists(vd_graph * g, const char * name) {
    const full_name any = join(g, name, "*");
    const size_t length = strlen(any.text) - 1;
    const vd_stored * t =
        vd_file_first_from(&g->weights->file, any.text); /* '*' sorts before names */
    return (t && !strncmp(t->name, any.text, length)) || vd_peek(g, name, "");
}

bool vd_has(vd_graph * g, const char * name) {
    bool * has = vd_slot(g, sizeof *has);
    if (g->loading) *has = exists(g, name);
    return *has;
}

int vd_count(vd_graph * g, const char * format, int first) {
    int * count = vd_slot(g, sizeof *count);
    while (g->loading && exists(g, vd_name(g, format, first + *count))) ++*count;
    vd_require(g, *count, "the tensors of '%s' are missing",
               join(g, vd_name(g, format, first), "").text);
    return *count;
}

int vd_size(vd_graph * g, const char * name, int axis) {
    int * size = vd_slot(g, sizeof *size);
    if (g->loading) {
        const vd_stored * t = vd_peek(g, name, "");
        vd_require(g, t && axis < t->rank, "tensor '%s' is missing or has too few axes",
                   join(g, name, "").text);
        *size = (int)t->shape[axis];
    }
    return *size;
}

static const double * numbers(vd_graph * g, const char * key, int count, double low, double high) {
    const vd_entry * entry = vd_file_entry(&g->weights->file, key);
    vd_require(g, entry, "metadata '%s' is missing", key);
    vd_require(g, entry->numbers && entry->count == count, "metadata '%s' should be %d number(s)",
               key, count);
    for (int i = 0; i < count; i++)
        vd_require(g, entry->numbers[i] >= low && entry->numbers[i] <= high,
                   "metadata '%s' is %g, outside %g to %g", key, entry->numbers[i], low, high);
    return entry->numbers;
}

double vd_option(vd_graph * g, const char * key, double low, double high) {
    double * value = vd_slot(g, sizeof *value);
    if (g->loading) *value = *numbers(g, key, 1, low, high);
    return *value;
}

const int * vd_options(vd_graph * g, const char * key, int count, int low, int high) {
    int * values = vd_slot(g, count * sizeof *values);
    const double * stored = g->loading ? numbers(g, key, count, low, high) : NULL;
    for (int i = 0; stored && i < count; i++) values[i] = (int)stored[i];
    return values;
}

int vd_choice(vd_graph * g, const char * key, const char * const * choices) {
    int * index = vd_slot(g, sizeof *index);
    if (g->loading) {
        const vd_entry * entry = vd_file_entry(&g->weights->file, key);
        vd_require(g, entry && entry->text, "metadata '%s' is missing", key);
        while (choices[*index] && strcmp(choices[*index], entry->text)) ++*index;
        vd_require(g, choices[*index], "metadata '%s' has the unknown value '%s'", key,
                   entry->text);
    }
    return *index;
}

static full_name describe(int rank, const int64_t * sizes) {
    full_name shape = {""};
    for (int i = 0, at = 0; i < rank; i++)
        at += snprintf(shape.text + at, sizeof shape.text - at, sizes[i] ? "%s%lld" : "%sany",
                       i ? ", " : "", (long long)sizes[i]);
    return shape;
}

const vd_stored * vd_read(vd_graph * g, const char * name, const char * leaf, vd_shape shape) {
    vd_stored * t = (vd_stored *)vd_peek(g, name, leaf);
    vd_require(g, t, "tensor '%s' is missing", join(g, name, leaf).text);
    bool fits = t->rank == shape.rank;
    for (int i = 0; i < shape.rank; i++) fits &= !shape.sizes[i] || shape.sizes[i] == t->shape[i];
    vd_require(g, fits, "tensor '%s' has shape [%s], not [%s]", t->name,
               describe(t->rank, t->shape).text, describe(shape.rank, shape.sizes).text);
    vd_require(g, vd_all_finite(t->data, t->count), "tensor '%s' holds values that are not finite",
               t->name);
    t->used = true;
    return t;
}

float * vd_temporary(vd_graph * g, int64_t floats) {
    return vd_alloc(&g->temporary, &g->escape, floats * sizeof(float));
}

vd_node * vd_constant(vd_graph * g, enum ggml_type type, int64_t ne0, int64_t ne1,
                      const void * values) {
    vd_node * x = ggml_new_tensor_2d(vd_context_with_room(&g->loading->constants, &g->escape), type,
                                     ne0, ne1);
    ggml_set_name(x, "constant"); /* or each graph, on any thread, would write a name into it */
    vd_transfer * transfer = vd_alloc(&g->arena, &g->escape, sizeof *transfer + ggml_nbytes(x));
    *transfer = (vd_transfer){g->constants, x, memcpy(transfer + 1, values, ggml_nbytes(x))};
    g->constants = transfer;
    return x;
}

const float * vd_values(vd_graph * g, const char * name, vd_shape shape) {
    const vd_stored * t = g->loading ? vd_read(g, name, "", shape) : NULL;
    float * values = vd_slot(g, t ? t->count * sizeof(float) : 0);
    return t ? memcpy(values, t->data, t->count * sizeof(float)) : values;
}

vd_node * vd_parameter(vd_graph * g, const char * name, vd_shape shape) {
    struct {
        vd_node * constant;
        int64_t ne[4];
    } * p = vd_slot(g, sizeof *p);
    if (g->loading) {
        const vd_stored * t = vd_read(g, name, "", shape);
        p->constant = vd_constant(g, GGML_TYPE_F32, t->count, 1, t->data);
        for (int i = 0; i < 4; i++) p->ne[i] = i < t->rank ? t->shape[t->rank - 1 - i] : 1;
    }
    vd_reserve(g);
    return ggml_reshape_4d(g->ctx, p->constant, p->ne[0], p->ne[1], p->ne[2], p->ne[3]);
}

void vd_weights_finish(vd_graph * g) {
    vd_weights * w = g->loading;
    for (const vd_stored * t = w->file.tensors; t < w->file.tensors + w->file.n_tensors; t++)
        vd_require(g, t->used, "tensor '%s' is not part of this architecture", t->name);

    const ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(g->device->ggml);
    const size_t alignment = ggml_backend_buft_get_alignment(type);
    size_t size = alignment;
    for (const vd_transfer * c = g->constants; c; c = c->next)
        size += vd_round_up(ggml_backend_buft_get_alloc_size(type, c->node), alignment);
    w->buffer = ggml_backend_buft_alloc_buffer(type, size);
    if (!w->buffer)
        vd_fail(&g->escape, VD_NO_MEMORY, "out of memory on %s for the weights", g->device->name);
    ggml_backend_buffer_set_usage(w->buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    struct ggml_tallocr allocator = ggml_tallocr_new(w->buffer);
    for (const vd_transfer * c = g->constants; c; c = c->next) {
        ggml_tallocr_alloc(&allocator, c->node);
        ggml_backend_tensor_set(c->node, c->host, 0, ggml_nbytes(c->node));
    }
}

void vd_weights_free(vd_weights * w) {
    ggml_backend_buffer_free(w->buffer);
    vd_contexts_free(&w->constants);
    vd_arena_clear(&w->small);
    vd_arena_clear(&w->large);
}
