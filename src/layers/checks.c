/* Shape checks that several layers share. A file that fails one never reaches ggml's assertions. */
#include "layers/form.h"

static void require_fit(vd_graph * g, const char * name, bool fits) {
    vd_require(g, fits, "the shapes of the tensors around '%s%s%s' do not fit each other", g->scope,
               *g->scope && *name ? "." : "", name);
}

void vd_require_broadcast(vd_graph * g, const char * name, const vd_node * operand,
                          const int64_t * ne) {
    for (int axis = 0; operand && axis < 4; axis++)
        require_fit(g, name,
                    operand->ne[axis] == ne[axis] ||
                        (axis != VD_CHANNELS && operand->ne[axis] == 1));
}

void vd_require_place(vd_graph * g, const char * name, vd_place place, const int64_t * ne) {
    require_fit(g, name, !place.room || ne[VD_CHANNELS] <= place.room);
    for (int axis = VD_BANDS; place.append && axis < 4; axis++)
        require_fit(g, name, place.append->ne[axis] == ne[axis]);
}

void vd_require_frames(vd_graph * g, bool enough) {
    if (!enough)
        vd_fail(&g->escape, g->loading ? VD_BAD_MODEL : VD_BAD_INPUT,
                "the clip is too short for the model's layers");
}
