// Packs and unpacks weights, and reads single rows of them.
#include "packing.h"
#include "catalogue.h"

#include <cstring>

namespace {

char packable_mark, packed_mark;

int32_t panel_rows() { return pl::matrix_kernels().panel_rows; }

// Calls `rewrite(copy, panel)` for each whole panel of each matrix.
template <class Rewrite> void rewrite_panels(const ggml_tensor *weights, pl::Schedule &schedule, Rewrite rewrite) {
    pl::revision++;
    schedule.add_shared(pl::whole(weights), {}, [=](const pl::Worker &worker) {
        const int32_t panels = weights->ne[1] / panel_rows();
        std::vector<char> copy(panel_rows() * weights->nb[1]);
        worker.share(panels * weights->ne[2], true, [&](int32_t job) {
            char *panel =
                static_cast<char *>(weights->data) + job / panels * weights->nb[2] + job % panels * copy.size();
            std::memcpy(copy.data(), panel, copy.size());
            rewrite(copy.data(), panel);
        });
    });
}

void to_floats(const ggml_tensor *tensor, const char *row, float *out) {
    if (tensor->type == GGML_TYPE_F32) std::memcpy(out, row, tensor->ne[0] * sizeof(float));
    else ggml_get_type_traits(tensor->type)->to_float(row, out, tensor->ne[0]);
}

}  // namespace

void pl::allow_packing(ggml_tensor *weights) { weights->extra = &packable_mark; }
bool pl::may_pack(const ggml_tensor *weights) { return weights->extra == &packable_mark || is_packed(weights); }
bool pl::is_packed(const ggml_tensor *weights) { return weights->extra == &packed_mark; }
int32_t pl::packed_rows(const ggml_tensor *weights) {
    return is_packed(weights) ? weights->ne[1] / panel_rows() * panel_rows() : 0;
}

void pl::pack(ggml_tensor *weights, Schedule &schedule) {
    if (weights->extra != &packable_mark) return;
    weights->extra = &packed_mark;
    rewrite_panels(weights, schedule, [=](const char *rows, char *panel) {
        matrix_kernel(weights->type).pack(rows, weights->nb[1], panel_rows(), weights->ne[0], panel);
    });
}

void pl::forbid_packing(ggml_tensor *weights, Schedule &schedule) {
    if (is_packed(weights)) {
        rewrite_panels(weights, schedule, [=](const char *panel, char *rows) {
            for (int32_t row = 0; row < panel_rows(); row++) {
                matrix_kernel(weights->type).unpack(panel, row, weights->ne[0], rows + row * weights->nb[1]);
            }
        });
    }
    if (may_pack(weights)) weights->extra = nullptr;
}

void pl::read_host_row(const ggml_tensor *tensor, int32_t packed, int64_t row, float *out) {
    const char *data = static_cast<const char *>(tensor->data);
    if (row >= packed) return to_floats(tensor, data + row * tensor->nb[1], out);
    std::vector<char> bytes(tensor->nb[1]);
    const int32_t within = row % panel_rows();
    matrix_kernel(tensor->type).unpack(data + (row - within) * tensor->nb[1], within, tensor->ne[0], bytes.data());
    to_floats(tensor, bytes.data(), out);
}

void pl::read_row(const ggml_tensor *tensor, int64_t row, float *out) {
    if (is_packed(tensor)) return read_host_row(tensor, packed_rows(tensor), row, out);
    std::vector<char> bytes(tensor->nb[1]);
    ggml_backend_tensor_get(tensor, bytes.data(), row * bytes.size(), bytes.size());
    to_floats(tensor, bytes.data(), out);
}
