/* From the graph's clips to a network's input, as the GGUF's frontend.* options say. It runs at
 * once, on the CPU. A filterbank gives ne = [n_mels, 1, frames, clips] and the stage "fbank"; a
 * waveform gives [1, 1, samples, clips]. */
#pragma once

#include "layers/layers.h"

vd_node * vd_frontend(vd_graph * g);

/* The same as an image of one channel: [1, n_mels, frames, clips]. */
vd_node * vd_frontend_image(vd_graph * g);
