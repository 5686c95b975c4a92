// Offers each node of a graph to our kernels, and leaves the rest to ggml.
#include "rewritten-graph.h"
#include "kernels/cpu/low-rank.h"
#include "kernels/cpu/packing.h"
#include "kernels/cpu/row-operations.h"
#include "paging.h"

#include <ggml-impl.h>

#include <algorithm>
#include <cstring>
#include <utility>

thread_local pl::Seat pl::seat;

pl::RewrittenGraph::RewrittenGraph(const ggml_cgraph *graph, Crew &crew, int threads, bool lingers)
    : crew(crew), uid(graph->uid), threads(threads), lingers(lingers), products(schedule, crew.prepared),
      attention(schedule, crew.partials, threads) {
    for (int i = 0; i < graph->n_nodes; i++) {
        ggml_tensor *node = graph->nodes[i];
        if (!ggml_op_is_empty(node->op) && node->flags & GGML_TENSOR_FLAG_COMPUTE && !ggml_is_empty(node)) add(node);
    }
    end_run();
    schedule.reset(threads);
}

bool pl::RewrittenGraph::renew(const ggml_cgraph *graph, int count) {
    if (graph->uid != uid || count != threads || revision != made_at || !attention.refresh()) return false;
    schedule.reset(threads);
    return true;
}

void pl::RewrittenGraph::add(ggml_tensor *node) {
    const bool is_product = Products::suits(node);
    for (int i = is_product; i < GGML_MAX_SRC; i++) {
        ggml_tensor *source = node->src[i];
        if (!source) continue;
        // Tied embeddings are looked up before the output layer has packed them.
        const bool is_lookup = node->op == GGML_OP_GET_ROWS && !source->view_src && !is_packed(source);
        if (!is_lookup) forbid_packing(source->view_src ? source->view_src : source, schedule);
    }
    if (is_product) products.add(node);
    else if (!attention.add(node, Paging::active ? Paging::active->tables_for(node) : nullptr) &&
             !add_low_rank(node, schedule) &&
             !add_row_operation(node, schedule, [this](auto *rope) { return angles_for(rope); }))
        add_stock(node);
    products.note_write(node);
}

void pl::RewrittenGraph::add_stock(ggml_tensor *node) {
    if (runs.empty() || runs.back().end < schedule.size()) end_run();
    nodes.push_back(node);
}

void pl::RewrittenGraph::end_run() {
    Run &next = runs.emplace_back(Run{{}, this, runs.empty() ? 0 : runs.back().end, schedule.size()});
    const ggml_custom_op_params parameters{run, GGML_N_TASKS_MAX, &next};
    next.node.op = GGML_OP_CUSTOM, next.node.flags = GGML_TENSOR_FLAG_COMPUTE;
    std::fill_n(next.node.ne, GGML_MAX_DIMS, 1);
    ggml_set_op_params(&next.node, &parameters, sizeof parameters);
    nodes.push_back(&next.node);
    schedule.add_break();
}

void pl::RewrittenGraph::run(ggml_tensor *, int thread, int threads, void *argument) {
    const Run &run = *static_cast<Run *>(argument);
    const RewrittenGraph &graph = *run.graph;
    Team &team = graph.crew.team;
    if (!seat.team) team.enter(thread);
    seat = {&team, thread, &run == &graph.runs.back(), graph.lingers};
    graph.schedule.run(run.first, run.end, team, thread, threads);
    if (seat.is_leaving && !waits_between_nodes) leave_seat();
}

pl::Seat pl::leave_seat() {
    if (seat.thread == 0) catalogue().front().uses++;
    return std::exchange(seat, {});
}

// ggml rotates the pair (1, 0) for each token, which gives the cosine and the sine whatever the kind of scaling.
const float *pl::RewrittenGraph::angles_for(const ggml_tensor *rope) {
    for (const Angles &known : angles) {
        const bool same_inputs =
            known.node.src[1] == rope->src[1] && known.node.src[2] == rope->src[2] && known.node.ne[2] == rope->ne[2];
        if (same_inputs && std::memcmp(known.node.op_params, rope->op_params, sizeof rope->op_params) == 0)
            return known.table.data();
    }
    const size_t rotated = rope->op_params[1], bytes = rotated * sizeof(float);
    Angles &made =
        angles.emplace_back(Angles{*rope, {}, std::vector<float>(rotated), std::vector<float>(rotated * rope->ne[2])});
    for (size_t i = 0; i < rotated / 2; i++) made.pairs[rope->op_params[2] == GGML_ROPE_TYPE_NORMAL ? 2 * i : i] = 1;
    ggml_tensor &node = made.node;
    node.ne[0] = rotated, node.ne[1] = 1, node.nb[1] = node.nb[2] = bytes, node.data = made.table.data();
    made.unit_pairs = node;
    made.unit_pairs.nb[2] = 0, made.unit_pairs.data = made.pairs.data();
    node.src[0] = &made.unit_pairs;
    add_stock(&node);
    return made.table.data();
}
