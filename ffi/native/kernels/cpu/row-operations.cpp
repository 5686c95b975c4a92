// Which nodes the row kernels take, and their steps.
#include "row-operations.h"
#include "catalogue.h"
#include "simd/rows.h"
#include "tensor-rows.h"

#include <cstring>

namespace {

using pl::Operation, pl::Schedule, pl::TensorRows;

bool has_rows(const ggml_tensor *tensor) {
    return tensor && TensorRows::suits(tensor) && tensor->ne[0] % pl::row_step == 0;
}

bool use(Operation operation) {
    pl::Kernel *kernel = pl::enabled_kernel(operation);
    if (kernel) kernel->uses++;
    return kernel;
}

// The second operand has the node's shape, or is one row for all.
bool add_binary(const ggml_tensor *node, Schedule &schedule, Operation operation, pl::RowKernels::Binary kernel) {
    const ggml_tensor *second = node->src[1];
    if (!has_rows(node) || !has_rows(second) || second->ne[0] != node->ne[0]) return false;
    if (!(ggml_is_vector(second) || ggml_are_same_shape(second, node)) || !use(operation)) return false;
    const TensorRows out(node), a(node->src[0]);
    TensorRows b(second);
    if (ggml_is_vector(second)) b.item_stride = b.row_stride = 0;
    schedule.add_by_item(
        out.items, out.elements(), out.access(), {a.access(), b.access()}, [=](int32_t first, int32_t end) {
            out.for_rows(first, end,
                         [&](int32_t i, int32_t r) { kernel(out.row(i, r), a.row(i, r), b.row(i, r), out.width); });
        });
    return true;
}

bool add_norm(const ggml_tensor *node, Schedule &schedule) {
    if (!has_rows(node) || !use(Operation::norm)) return false;
    const TensorRows out(node), in(node->src[0]);
    float epsilon;
    std::memcpy(&epsilon, node->op_params, sizeof epsilon);
    schedule.add_by_item(out.items, out.elements(), out.access(), {in.access()}, [=](int32_t first, int32_t end) {
        out.for_rows(first, end, [&](int32_t i, int32_t r) {
            pl::row_kernels().normalise(out.row(i, r), in.row(i, r), out.width, epsilon, node->op == GGML_OP_NORM);
        });
    });
    return true;
}

bool add_gelu(const ggml_tensor *node, Schedule &schedule) {
    const ggml_unary_op kind = ggml_get_unary_op(node);
    if (kind != GGML_UNARY_OP_GELU_ERF && kind != GGML_UNARY_OP_GELU) return false;
    if (!has_rows(node) || !use(Operation::gelu)) return false;
    const auto kernel = kind == GGML_UNARY_OP_GELU ? pl::row_kernels().gelu_tanh : pl::row_kernels().gelu_erf;
    const TensorRows out(node), in(node->src[0]);
    schedule.add_by_item(out.items, out.elements(), out.access(), {in.access()}, [=](int32_t first, int32_t end) {
        out.for_rows(first, end, [&](int32_t i, int32_t r) { kernel(out.row(i, r), in.row(i, r), out.width); });
    });
    return true;
}

// An encoder turns its keys and values into f16 like this.
bool add_cast(const ggml_tensor *node, Schedule &schedule) {
    const bool is_simple = ggml_are_same_shape(node, node->src[0]) && ggml_is_contiguous(node);
    if (node->type != GGML_TYPE_F16 || !is_simple || !use(Operation::cast)) return false;
    const TensorRows out(node), in(node->src[0]);
    schedule.add_by_item(in.items, in.elements(), pl::whole(node), {in.access()}, [=](int32_t first, int32_t end) {
        in.for_rows(first, end,
                    [&](int32_t i, int32_t r) { pl::row_kernels().to_halves(out.row(i, r), in.row(i, r), in.width); });
    });
    return true;
}

bool add_rope(const ggml_tensor *node, Schedule &schedule, const pl::AngleSource &source) {
    const int32_t rotated = node->op_params[1], mode = node->op_params[2], offset = node->op_params[15];
    if (!has_rows(node) || mode == GGML_ROPE_TYPE_VISION || offset != 0 || rotated % (2 * pl::row_step) != 0 ||
        !use(Operation::rope))
        return false;
    const auto rotate =
        mode == GGML_ROPE_TYPE_NORMAL ? pl::row_kernels().rotate_neighbours : pl::row_kernels().rotate_halves;
    const TensorRows out(node), in(node->src[0]);
    const float *angles = source(node);
    // With one token, the items are its heads.
    const size_t stride = node->ne[2] > 1 ? rotated : 0;
    schedule.add_by_item(out.items, out.elements(), out.access(), {in.access()}, [=](int32_t first, int32_t end) {
        out.for_rows(first, end, [&](int32_t i, int32_t r) {
            rotate(out.row(i, r), in.row(i, r), angles + i * stride, rotated);
            if (out.width > rotated)
                std::memmove(out.row(i, r) + rotated, in.row(i, r) + rotated, (out.width - rotated) * sizeof(float));
        });
    });
    return true;
}

bool add_cache_write(const ggml_tensor *node, Schedule &schedule) {
    const ggml_tensor *cells = node->src[1];
    const bool is_simple =
        ggml_is_matrix(node) && cells->type == GGML_TYPE_I64 && ggml_is_vector(cells) && ggml_is_contiguous(cells);
    if (node->type != GGML_TYPE_F16 || !is_simple || !use(Operation::cache_write)) return false;
    const TensorRows in(node->src[0]);
    schedule.add_by_item(in.items, in.elements(), pl::whole(node), {in.access(), pl::whole(cells)},
                         [=](int32_t first, int32_t end) {
                             for (int32_t i = first; i < end; i++) {
                                 const int64_t cell = static_cast<const int64_t *>(cells->data)[i];
                                 GGML_ASSERT(cell >= 0 && cell < node->ne[1]);
                                 pl::row_kernels().to_halves(static_cast<char *>(node->data) + cell * node->nb[1],
                                                             in.row(i, 0), in.width);
                             }
                         });
    return true;
}

}  // namespace

bool pl::add_row_operation(const ggml_tensor *node, Schedule &schedule, const AngleSource &angles) {
    if (!has_rows(node->src[0])) return false;
    switch (node->op) {
    case GGML_OP_ADD: return add_binary(node, schedule, Operation::arithmetic, row_kernels().add);
    case GGML_OP_MUL: return add_binary(node, schedule, Operation::arithmetic, row_kernels().multiply);
    case GGML_OP_GLU:
        return ggml_get_glu_op(node) == GGML_GLU_OP_SWIGLU &&
               add_binary(node, schedule, Operation::swiglu, row_kernels().swiglu);
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM: return add_norm(node, schedule);
    case GGML_OP_UNARY: return add_gelu(node, schedule);
    case GGML_OP_CPY: return add_cast(node, schedule);
    case GGML_OP_ROPE: return add_rope(node, schedule, angles);
    case GGML_OP_SET_ROWS: return add_cache_write(node, schedule);
    default: return false;
    }
}
