// A ggml graph in which each run of nodes that our kernels cover has become one custom node.
#pragma once

#include "kernels/cpu/attention.h"
#include "kernels/cpu/products.h"

#include <deque>

namespace pl {

class RewrittenGraph;

// What one pool of threads keeps from graph to graph.
struct Crew {
    Team team;
    Room prepared, partials;
    // The last forward pass, which decoding repeats.
    std::shared_ptr<RewrittenGraph> kept;
};

// Where a thread stands while it runs a rewritten graph. Our ggml_barrier reads this.
struct Seat {
    Team *team = nullptr;
    int thread = 0;
    // Whether the next barrier is the graph's last, and whether another graph may follow on the same threads.
    bool is_leaving = false, lingers = false;
};
extern thread_local Seat seat;
// Ends this thread's part in the graph, and gives the seat that it had.
Seat leave_seat();

class RewrittenGraph {
  public:
    RewrittenGraph(const ggml_cgraph *graph, Crew &crew, int threads, bool lingers);

    // Gets ready to run again, if this is the graph that it was made from and nothing that it depends on has changed.
    bool renew(const ggml_cgraph *graph, int threads);

    // It begins and ends with a node of ours, so that every thread takes its seat and leaves it.
    std::vector<ggml_tensor *> nodes;

  private:
    struct Run {
        ggml_tensor node;
        const RewrittenGraph *graph;
        size_t first, end;
    };
    struct Angles {
        ggml_tensor node, unit_pairs;
        std::vector<float> pairs, table;
    };

    Crew &crew;
    const uint64_t uid, made_at = revision;
    const int threads;
    const bool lingers;
    Schedule schedule;
    Products products;
    SparseAttention attention;
    std::deque<Run> runs;
    std::deque<Angles> angles;

    void add(ggml_tensor *node);
    void add_stock(ggml_tensor *node);
    void end_run();
    const float *angles_for(const ggml_tensor *rope);
    static void run(ggml_tensor *, int thread, int threads, void *run);
};

}  // namespace pl
