/* Clips of different lengths in one graph.
 *
 * The frames axis is as long as the longest clip needs. Past its own length a clip holds finite
 * values that mean nothing, which every layer that mixes frames must leave out. A layer records the
 * lengths of its result; glue that keeps the frames axis inherits those of its first operand. */
#pragma once

#include "layers/graph.h"

/* Each clip's frames in x, or NULL if all fill it. */
const int32_t * vd_lengths(const vd_graph * g, const vd_node * x);
int64_t vd_length(const vd_graph * g, const vd_node * x, int clip);
int64_t vd_shortest(const vd_graph * g, const vd_node * x);

/* Both return y. A clip of n frames in x, or with NULL of n samples, has (n + offset) / step. */
vd_node * vd_set_lengths(vd_graph * g, vd_node * y, const vd_node * x, int64_t offset,
                         int64_t step);
vd_node * vd_keep_lengths(vd_graph * g, vd_node * y, const vd_node * x);
/* Returns y, in which each clip has its frames in x, rounded down to a multiple. */
vd_node * vd_round_lengths(vd_graph * g, vd_node * y, const vd_node * x, int64_t multiple);
/* Returns y, whose frames every clip fills. */
vd_node * vd_whole(vd_graph * g, vd_node * y);

/* vd_lengths as an int32 tensor on the device, or NULL. */
vd_node * vd_lengths_tensor(vd_graph * g, const vd_node * x);
/* ne = [frames, 1, 1, clips]: each frame's share in the mean of its run of `run` frames, and zero
 * past the clip's end. Runs of 1 give a mask. */
vd_node * vd_frame_shares(vd_graph * g, const vd_node * x, int64_t run);
