/* Devices: which form and which ggml back end a model runs on, and how much a graph takes there. */
#pragma once

#include "models/models.h"

vd_device vd_find_device(vd_model_options options, const vd_architecture * architecture,
                         vd_escape * escape);

/* Fails in a child of a process that opened a GPU, where ggml would abort on any GPU. */
void vd_refuse_forked(vd_escape * escape);
/* Whether a fork has cut the model off from its GPU. Even freeing would then abort. */
bool vd_device_is_lost(const vd_device * device);

/* Ends loading: checks the trial graph, and sizes batches from the memory that is free now. */
void vd_device_prepare(vd_device * device, vd_graph * trial);

/* How many clips of this length one graph should take. */
int32_t vd_device_batch(const vd_device * device, const vd_architecture * architecture,
                        int64_t n_samples);
