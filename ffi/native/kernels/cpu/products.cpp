// Cuts a matrix product into jobs, and shares them among the threads.
#include "products.h"
#include "packing.h"
#include "tensor-rows.h"

#include <algorithm>
#include <numeric>

namespace {

using pl::Operation;

// Packing a stretch of unpacked weights on the way costs about as much as multiplying it by this many tokens.
constexpr int64_t fewest_tokens_unpacked = 3;

int32_t divide_up(int32_t a, int32_t b) { return (a + b - 1) / b; }

// Up to a job's worth of tokens that meet one matrix: those from `first` to `end` in a list.
struct Batch {
    int32_t matrix, first, end;
};

// The list of a dense product is its tokens. That of experts is the (token, choice) pairs, sorted by expert.
struct Routes {
    std::vector<int32_t> list, ends;
    std::vector<Batch> batches;

    void add_batches(int32_t matrix, int32_t first, int32_t end) {
        for (int32_t count = divide_up(end - first, pl::job_tokens); count > 0; count--) {
            batches.push_back({matrix, first, first + (end - first) / count});
            first = batches.back().end;
        }
    }

    void sort(const ggml_tensor *choices, int32_t experts) {
        const int32_t each = choices->ne[0], pairs = each * choices->ne[1];
        auto expert_of = [&](int32_t pair) {
            const char *row = static_cast<const char *>(choices->data) + pair / each * choices->nb[1];
            const int32_t expert = *reinterpret_cast<const int32_t *>(row + pair % each * choices->nb[0]);
            GGML_ASSERT(expert >= 0 && expert < experts);
            return expert;
        };
        ends.assign(experts + 1, 0), list.resize(pairs);
        for (int32_t pair = 0; pair < pairs; pair++) ends[expert_of(pair) + 1]++;
        std::partial_sum(ends.begin(), ends.end(), ends.begin());
        for (int32_t expert = 0; expert < experts; expert++) add_batches(expert, ends[expert], ends[expert + 1]);
        for (int32_t pair = 0; pair < pairs; pair++) list[ends[expert_of(pair)]++] = pair;
    }
};

struct Product {
    const ggml_tensor *node;
    const pl::MatrixKernel *kernel;
    const pl::Room *prepared;
    size_t input_stride;
    int32_t packed_rows;

    // Every thread sorts for itself, which is quicker than waiting for one that does.
    void operator()(const pl::Worker &worker) const {
        struct Own {
            Routes routes;
            std::unique_ptr<pl::JobScratch> scratch{new pl::JobScratch};
        };
        thread_local Own own;
        const ggml_tensor *weights = node->src[0], *choices = node->op == GGML_OP_MUL_MAT_ID ? node->src[2] : nullptr;
        Routes &routes = own.routes;
        routes.batches.clear();
        if (choices) routes.sort(choices, weights->ne[2]);
        else routes.add_batches(0, 0, ggml_nrows(node));

        const int32_t rows = weights->ne[1], batches = routes.batches.size(), threads = worker.threads;
        // One or two tokens go through two panels at once.
        const int32_t unit = pl::matrix_kernels().panel_rows * (ggml_nrows(node) <= 2 * batches ? 2 : 1),
                      units = divide_up(rows, unit);
        // Enough runs of panels that the threads finish together, and the same number for each. Every run starts with a
        // wait for memory, which counts if there are few tokens.
        const bool is_lengthy = ggml_nrows(node) > 16;
        const int32_t wanted = std::max(divide_up(rows, pl::job_rows),
                                        threads > 1 ? divide_up((is_lengthy ? 6 : 2) * threads, batches) : 1);
        const int32_t runs = std::min(units, divide_up(wanted, threads) * threads);
        // All of a token's experts may read the same inputs.
        const int32_t sharing = choices ? choices->ne[0] / node->src[1]->ne[1] : 1;
        const char *inputs[pl::job_tokens];
        float *results[pl::job_tokens];
        const Batch *listed = nullptr;
        worker.share(batches * runs, is_lengthy, [&](int32_t job) {
            const Batch &batch = routes.batches[job / runs];
            for (int32_t at = batch.first; listed != &batch && at < batch.end; at++) {
                const size_t row = choices ? routes.list[at] : at;
                inputs[at - batch.first] = prepared->data() + row / sharing * input_stride;
                results[at - batch.first] = static_cast<float *>(node->data) + row * rows;
            }
            listed = &batch;
            auto edge = [&](int64_t run) { return std::min<int32_t>(rows, units * run / runs * unit); };
            const int32_t first = edge(job % runs), count = edge(job % runs + 1) - first;
            const char *start =
                static_cast<char *>(weights->data) + batch.matrix * weights->nb[2] + first * weights->nb[1];
            kernel->multiply({start, count, std::max(0, packed_rows - first), static_cast<int32_t>(weights->ne[0]),
                              batch.end - batch.first, inputs, results, first, own.scratch.get()});
        });
    }
};

bool suits_lookup(const ggml_tensor *node) {
    return pl::is_packed(node->src[0]) && ggml_is_matrix(node->src[0]) && ggml_is_vector(node->src[1]) &&
           ggml_is_contiguous(node->src[1]) && pl::TensorRows::suits(node);
}

}  // namespace

bool pl::Products::suits(const ggml_tensor *node) {
    if (node->op == GGML_OP_GET_ROWS) return suits_lookup(node);
    const bool has_experts = node->op == GGML_OP_MUL_MAT_ID;
    if (has_experts ? !enabled_kernel(Operation::experts)
                    : node->op != GGML_OP_MUL_MAT || node->op_params[1] != GGML_HINT_NONE)
        return false;
    const ggml_tensor *weights = node->src[0], *inputs = node->src[1];
    // Weights that ggml has repacked are not in host memory, as it counts.
    const bool is_stored =
        weights->op == GGML_OP_NONE && weights->buffer && ggml_backend_buffer_is_host(weights->buffer);
    if (!is_stored || !enabled_kernel(weights->type) || !ggml_is_contiguous(weights) || weights->ne[3] > 1)
        return false;
    if (weights->ne[0] % 32 != 0 || weights->ne[1] < matrix_kernels().panel_rows ||
        (weights->ne[2] > 1 && !has_experts))
        return false;
    if (has_experts && inputs->ne[1] != 1 && inputs->ne[1] != node->ne[1]) return false;
    return TensorRows::suits(inputs) && ggml_is_contiguous(node) &&
           (may_pack(weights) || ggml_nrows(node) >= fewest_tokens_unpacked * weights->ne[2]);
}

void pl::Products::add_lookup(const ggml_tensor *node) {
    const ggml_tensor *table = node->src[0], *tokens = node->src[1];
    const TensorRows out(node);
    auto run = [=, packed = packed_rows(table)](int32_t first, int32_t end) {
        for (int32_t i = first; i < end; i++) {
            const int32_t token = static_cast<const int32_t *>(tokens->data)[i];
            GGML_ASSERT(token >= 0 && token < table->ne[1]);
            read_host_row(table, packed, token, out.row(i, 0));
        }
    };
    schedule.add_by_item(out.items, out.elements(), out.access(), {whole(table), whole(tokens)}, run);
}

pl::Access pl::Products::prepare(const ggml_tensor *inputs, const MatrixKernel &kernel, size_t stride) {
    const TensorRows in(inputs);
    Access access = prepared.reserve(ggml_nrows(inputs) * stride);
    access.stride = in.rows_each * stride;
    if (prepared_from == inputs && prepared_by == kernel.prepare) return access;
    prepared_from = inputs, prepared_by = kernel.prepare;
    auto run = [=, room = &prepared, write = kernel.prepare](int32_t first, int32_t end) {
        in.for_rows(first, end, [&](int32_t item, int32_t row) {
            write(in.row(item, row), in.width, room->data() + (size_t{1} * item * in.rows_each + row) * stride);
        });
    };
    schedule.add_by_item(in.items, in.elements(), access, {in.access()}, run);
    return access;
}

void pl::Products::add(const ggml_tensor *node) {
    if (node->op == GGML_OP_GET_ROWS) return add_lookup(node);
    ggml_tensor *weights = node->src[0];
    const bool has_experts = node->op == GGML_OP_MUL_MAT_ID;
    Kernel &kernel = *enabled_kernel(weights->type);
    kernel.uses++;
    if (has_experts) enabled_kernel(Operation::experts)->uses++;
    pack(weights, schedule);
    // An odd number of cache lines apart, so that tokens do not compete for the same few places in the cache.
    const size_t stride = (divide_up(weights->ne[0] / 32 * kernel.matrix->input_bytes, 64) | 1) * 64;
    const Access inputs = prepare(node->src[1], *kernel.matrix, stride);
    schedule.add_shared(whole(node), {inputs, whole(weights), has_experts ? whole(node->src[2]) : Access{}},
                        Product{node, kernel.matrix, &prepared, stride, packed_rows(weights)});
}

void pl::Products::note_write(const ggml_tensor *node) {
    if (!prepared_from) return;
    const Access written = whole(node), source = whole(prepared_from);
    if (written.start < source.start + source.bytes && source.start < written.start + written.bytes)
        prepared_from = nullptr;
}
