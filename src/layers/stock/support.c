/* Which ops a graph in the stock form may hold.
 *
 * Besides what the device says, the rules of ggml's CUDA back end hold everywhere, so that a
 * builder that breaks them fails its tests on a machine without a GPU. They include what its
 * kernels take for granted without saying so. */
#include "layers/stock/stock.h"

enum { MAX_GRID = 65535 }; /* blocks along the second and third axes of a launch */

static bool suits_cuda(const vd_node * x) {
    const vd_node *a = x->src[0], *b = x->src[1];
    switch (x->op) {
    case GGML_OP_RESHAPE:
    case GGML_OP_VIEW:
    case GGML_OP_PERMUTE:
    case GGML_OP_TRANSPOSE:
    case GGML_OP_CONT:
    case GGML_OP_CPY:
    case GGML_OP_ADD:
    case GGML_OP_SUB:
    case GGML_OP_MUL:
    case GGML_OP_DIV:
    case GGML_OP_REPEAT: return true;
    case GGML_OP_UNARY:
    case GGML_OP_LEAKY_RELU:
    case GGML_OP_CLAMP:
    case GGML_OP_SCALE:
    case GGML_OP_SQR:
    case GGML_OP_SQRT:
    case GGML_OP_LOG:
    case GGML_OP_SUM_ROWS:
    case GGML_OP_MEAN:
    case GGML_OP_ARGSORT:
    case GGML_OP_POOL_2D: return ggml_is_contiguous(a);
    case GGML_OP_NORM:
    case GGML_OP_L2_NORM:
    case GGML_OP_SOFT_MAX:
        return ggml_is_contiguous(a) && x->ne[2] <= MAX_GRID && x->ne[3] <= MAX_GRID;
    case GGML_OP_GET_ROWS: return ggml_is_contiguous_rows(a);
    case GGML_OP_MUL_MAT: return ggml_is_contiguous_rows(a) && ggml_is_contiguous_rows(b);
    case GGML_OP_PAD: return x->ne[1] <= MAX_GRID && x->ne[2] * x->ne[3] <= MAX_GRID;
    case GGML_OP_CONCAT:
        return x->ne[2] <= MAX_GRID || (ggml_is_contiguous(a) && ggml_is_contiguous(b));
    default: return false;
    }
}

const vd_node * vd_unsupported_op(const vd_device * device, struct ggml_cgraph * graph) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        const vd_node * x = ggml_graph_node(graph, i);
        const bool own = x->op == GGML_OP_CUSTOM && device->form != &vd_stock_form;
        if (!own && !(suits_cuda(x) && ggml_backend_dev_supports_op(device->ggml, x))) return x;
    }
    return NULL;
}

void vd_require_ops(vd_graph * g, struct ggml_cgraph * graph) {
    const vd_node * x = vd_unsupported_op(g->device, graph);
    if (x)
        vd_fail(&g->escape, VD_BAD_DEVICE, "%s cannot run this model's op %s on a clip of %.3g s",
                g->device->name, ggml_op_desc(x), (double)g->n_samples / VD_SAMPLE_RATE);
}
