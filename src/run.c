#include "activations.h"
#include "device.h"
#include "layers/stock/stock.h"
#include "model.h"

#include <ggml-cpu.h>
#include <stdlib.h>

struct vd_run {
    const vd_model * model;
    vd_graph graph;
    vd_memory memory;
    vd_arena scratch, results;
    int64_t scratch_floats;
    int64_t too_many_samples; /* a graph of so many did not fit; 0: all have */
    vd_tensor ** tensors;     /* for each clip, a list that a tensor without a name ends */
    int32_t n_clips;
};

vd_run * vd_run_new(const vd_model * model) {
    vd_run * run = calloc(1, sizeof *run);
    const vd_device * device = &model->device;
    if (run)
        *run =
            (vd_run){model, {.device = device, .weights = &model->weights}, vd_memory_on(device)};
    return run;
}

void vd_run_free(vd_run * run) {
    if (!run || vd_device_is_lost(run->graph.device)) return;
    vd_memory_free(&run->memory);
    ggml_backend_free(run->graph.backend);
    vd_contexts_free(&run->graph.contexts);
    vd_arena_clear(&run->scratch);
    vd_arena_clear(&run->results);
    free(run);
}

static void check_clip(const vd_model * model, const vd_clip * clip, vd_escape * escape) {
    const vd_architecture * a = model->architecture;
#define REFUSE(...) vd_fail(escape, VD_BAD_INPUT, __VA_ARGS__)
#define REFUSE_LENGTH(bound, limit)                                                                \
    REFUSE("the clip has %lld samples at 16 kHz, and the " bound " length is %lld (%g s)",         \
           (long long)clip->n_samples, (long long)limit, (double)limit / VD_SAMPLE_RATE)
    if (clip->n_samples < a->min_samples) REFUSE_LENGTH("minimum", a->min_samples);
    if (clip->n_samples > a->max_samples) REFUSE_LENGTH("maximum", a->max_samples);
    if (!vd_all_finite(clip->samples, clip->n_samples))
        REFUSE("the clip has samples that are NaN or infinite");
    if (clip->n_masks && !vd_model_takes_masks(model)) REFUSE("this model takes no masks");
    if (clip->n_masks < 0 || (clip->n_masks && clip->mask_frames < 1))
        REFUSE("the masks are empty");
}

static void grow_scratch(vd_run * run) {
    vd_graph * g = &run->graph;
    const int64_t floats = vd_pool_scratch(g->pool, g->scratch_floats);
    if (floats <= run->scratch_floats) return;
    vd_arena_clear(&run->scratch);
    run->scratch_floats = 0;
    g->scratch = vd_alloc_zeros(&run->scratch, &g->escape, floats * sizeof(float));
    run->scratch_floats = floats;
}

static void set_inputs(const vd_graph * g) {
    const size_t size = g->n_samples * sizeof(float);
    for (const vd_transfer * in = g->inputs; in; in = in->next)
        if (in->host)
            ggml_backend_tensor_set(in->node, in->host, 0, ggml_nbytes(in->node));
        else
            for (int i = 0; i < g->n_clips; i++)
                ggml_backend_tensor_set(in->node, g->clips[i].samples, i * size, size);
}

static void collect(vd_run * run, int32_t first) {
    vd_graph * g = &run->graph;
    int count = 0;
    for (const vd_transfer * out = g->outputs; out; out = out->next) count++;
    for (int i = 0; i < g->n_clips; i++)
        run->tensors[first + i] =
            vd_alloc_zeros(&run->results, &g->escape, (count + 1) * sizeof(vd_tensor));
    for (const vd_transfer * out = g->outputs; out; out = out->next) {
        const int64_t *ne = out->node->ne, each = ne[0] * ne[1] * ne[2];
        float * values = vd_alloc(&run->results, &g->escape, ggml_nbytes(out->node));
        ggml_backend_tensor_get(out->node, values, 0, ggml_nbytes(out->node));
        count--;
        for (int i = 0; i < g->n_clips; i++, values += each) {
            const int64_t frames = vd_length(g, out->node, i);
            if (!vd_all_finite(values, frames * ne[1] * ne[0]))
                vd_fail(&g->escape, VD_BAD_INPUT,
                        "'%s' is not finite: the samples or the weights are far out of range",
                        out->name);
            run->tensors[first + i][count] =
                (vd_tensor){out->name, values, frames, ne[1], ne[0], out->is_stage};
        }
    }
}

static bool is_set(void * flag) {
    return __atomic_load_n((const volatile bool *)flag, __ATOMIC_RELAXED);
}

static void stop_pool(vd_graph * g) {
    vd_pool_stop(g->pool);
    g->pool = NULL;
}

/* Gives the graph as many of the next clips as it should take. */
static void take_clips(vd_run * run, const vd_clip * clips, int32_t available) {
    vd_graph * g = &run->graph;
    const bool masks_lengths = !vd_is_fused(g);
    g->clips = clips;
    g->n_samples = clips->n_samples;
    g->ragged = false;
    for (g->n_clips = 1; g->n_clips < available; g->n_clips++) {
        const vd_clip * next = clips + g->n_clips;
        const int64_t longest = vd_max(g->n_samples, next->n_samples);
        const bool differs = next->n_samples != clips->n_samples;
        if (next->n_masks != clips->n_masks || (differs && !masks_lengths) ||
            g->n_clips >= vd_model_batch(run->model, longest) ||
            (run->too_many_samples && 2 * (g->n_clips + 1) * longest > run->too_many_samples))
            break;
        g->n_samples = longest;
        g->ragged |= differs;
    }
}

/* Returns false if the graph is too large for the device. */
static bool compute_graph(vd_run * run, int32_t first, int threads) {
    vd_graph * g = &run->graph;
    if (!g->pool) g->pool = vd_pool_start(threads);
    if (!g->pool) vd_fail(&g->escape, VD_NO_MEMORY, "out of memory");
    run->model->architecture->build(g);

    struct ggml_cgraph * graph = vd_graph_finish(g);
    const bool can_halve = g->n_clips > 1;
    if (vd_is_fused(g)) {
        grow_scratch(run);
    } else {
        stop_pool(g); /* only the front end needed it */
        if (!can_halve)
            vd_require_ops(g, graph);
        else if (vd_unsupported_op(g->device, graph))
            return false;
    }
    if (!vd_memory_place(&run->memory, graph, !can_halve)) return false;
    set_inputs(g);
    const enum ggml_status status = g->device->compute(g->backend, graph);
    if (status == GGML_STATUS_ABORTED) vd_fail(&g->escape, VD_CANCELLED, "cancelled");
    if (status != GGML_STATUS_SUCCESS)
        vd_fail(&g->escape, g->device->is_gpu ? VD_BAD_DEVICE : VD_NO_MEMORY, "%s failed: %s",
                g->device->name, ggml_status_to_string(status));
    collect(run, first);
    return true;
}

static void end_graph(vd_run * run) {
    vd_memory_release(&run->memory);
    vd_graph_clear(&run->graph);
}

static void compute(vd_run * run, const vd_clip * clips, int32_t n_clips, vd_run_options options) {
    vd_graph * g = &run->graph;
    for (int32_t i = 0; i < n_clips; i++) check_clip(run->model, &clips[i], &g->escape);
    if (g->device->is_gpu) vd_refuse_forked(&g->escape);
    if (!g->backend) g->backend = ggml_backend_dev_init(g->device->ggml, NULL);
    if (!g->backend) vd_fail(&g->escape, VD_NO_MEMORY, "out of memory on %s", g->device->name);
    if (!g->device->is_gpu) { /* one thread, as ggml's own only spin: see pool.h */
        ggml_backend_cpu_set_n_threads(g->backend, 1);
        ggml_backend_cpu_set_abort_callback(g->backend, options.cancel ? is_set : NULL,
                                            (void *)options.cancel);
    }
    g->keep_stages = options.stages;
    run->tensors = vd_alloc(&run->results, &g->escape, vd_max(n_clips, 0) * sizeof *run->tensors);
    run->too_many_samples = 0;

    for (int32_t first = 0; first < n_clips; end_graph(run)) {
        if (options.cancel && is_set((void *)options.cancel))
            vd_fail(&g->escape, VD_CANCELLED, "cancelled");
        take_clips(run, clips + first, n_clips - first);
        if (compute_graph(run, first, options.threads))
            first += g->n_clips;
        else if (g->n_clips > 1)
            run->too_many_samples = g->n_clips * g->n_samples;
        else
            vd_fail(&g->escape, VD_NO_MEMORY, "out of memory on %s for a clip of %.3g s",
                    g->device->name, (double)g->n_samples / VD_SAMPLE_RATE);
    }
    run->n_clips = n_clips;
}

vd_status vd_run_compute(vd_run * run, const vd_clip * clips, int32_t n_clips,
                         const vd_run_options * options, vd_error * error) {
    vd_arena_clear(&run->results);
    run->n_clips = 0;
    run->graph.escape.error = (vd_error){VD_OK};
    if (!setjmp(run->graph.escape.jump))
        compute(run, clips, n_clips, options ? *options : (vd_run_options){0});
    end_graph(run);
    stop_pool(&run->graph);
    if (error) *error = run->graph.escape.error;
    return run->graph.escape.error.status;
}

const vd_tensor * vd_run_tensor(const vd_run * run, int32_t clip, int32_t index) {
    if (clip < 0 || clip >= run->n_clips || index < 0) return NULL;
    for (int32_t i = 0; i <= index; i++)
        if (!run->tensors[clip][i].name) return NULL;
    return &run->tensors[clip][index];
}
