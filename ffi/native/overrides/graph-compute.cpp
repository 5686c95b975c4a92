// Stands in for two functions of ggml's CPU module, which calls them through the dynamic linker.
#include "original.h"
#include "overrides.h"
#include "rewritten-graph.h"

#include <ggml-impl.h>

#include <algorithm>
#include <mutex>

namespace {

ggml_backend_dev_t cpu() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

// Pools last as long as the process.
pl::Crew &crew_of(ggml_threadpool *pool) {
    static std::mutex mutex;
    static auto &crews = *new std::map<ggml_threadpool *, pl::Crew>();
    const std::lock_guard lock(mutex);
    return crews[pool];
}

}  // namespace

void pl::publish_overrides() {
    Dl_info self;
    dladdr(reinterpret_cast<void *>(&crew_of), &self);
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

extern "C" PL_OVERRIDE ggml_status ggml_graph_compute(ggml_cgraph *graph, ggml_cplan *plan) {
    static const auto compute = pl::original<decltype(ggml_graph_compute)>(cpu(), "ggml_graph_compute");
    // The other kernels' steps wait at our barrier, so without it there are none.
    if (!pl::enabled_kernel(pl::Operation::barrier)) return compute(graph, plan);
    // With no pool, ggml makes threads for this graph alone.
    const auto temporary = plan->threadpool ? nullptr : std::make_unique<pl::Crew>();
    pl::Crew &crew = temporary ? *temporary : crew_of(plan->threadpool);
    const bool repeats = crew.kept && crew.kept->renew(graph, plan->n_threads);
    const auto rewritten =
        repeats ? crew.kept : std::make_shared<pl::RewrittenGraph>(graph, crew, plan->n_threads, !temporary);
    // ggml gives a graph a new uid whenever it places its tensors. Those that it has not placed have none.
    if (graph->uid != 0) crew.kept = rewritten;
    ggml_cgraph changed = *graph;
    changed.nodes = rewritten->nodes.data(), changed.n_nodes = rewritten->nodes.size();
    crew.team.prepare(plan->n_threads);
    return compute(&changed, plan);
}

extern "C" PL_OVERRIDE void ggml_barrier(ggml_threadpool *pool) {
    static const auto spin = pl::original<void(ggml_threadpool *)>(cpu(), "ggml_barrier");
    if (!pl::seat.team) return spin(pool);
    if (!pl::seat.is_leaving) return pl::seat.team->barrier(pl::seat.thread);
    const pl::Seat last = pl::leave_seat();
    last.team->leave(last.thread, last.lingers);
}
