/* The tables of a mel filterbank, built while the model loads. */
#pragma once

#include "layers/weights.h"

typedef enum {
    VD_KALDI_MELS,       /* triangles that are linear in mels; the Nyquist bin is unused */
    VD_SPEECHBRAIN_MELS, /* triangles that are symmetric in hertz */
} vd_mel_shape;

/* Fills in the frame sizes, window, roots and bands from the frontend.* options. */
vd_filterbank vd_mel_filterbank(vd_graph * g, vd_mel_shape shape);
/* The same, with the tensors frontend.window, times `scale`, and frontend.mels [bands][bins]. */
vd_filterbank vd_stored_filterbank(vd_graph * g, double scale);
