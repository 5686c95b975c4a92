// The pool of threads that runs forward passes and sampling.
#include "threads.h"
#include "kernels/cpu/catalogue.h"

#include <atomic>

void pl::Threads::for_each(int32_t count, const std::function<void(int32_t)> &each) {
    std::atomic<int32_t> next = 0;
    const std::function<void()> drain = [&] {
        for (int32_t index; (index = next++) < count;) each(index);
    };
    if (count < 2) return drain();
    work = &drain;
    ggml_backend_graph_compute(backend, graph);
}

PL_EXPORT pl::Threads *pl_threads_new(int32_t count) {
    auto parameters = ggml_threadpool_params_default(count);
    // ggml's threads would spin for a third of a second after each graph. With our barrier they wait there, and
    // briefly.
    if (pl::waits_between_nodes && pl::enabled_kernel(pl::Operation::barrier)) parameters.poll = 0;
    auto *threads = new pl::Threads();
    threads->pool =
        pl::cpu_function<ggml_threadpool_t (*)(ggml_threadpool_params *)>("ggml_threadpool_new")(&parameters);
    threads->backend = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr);
    pl::cpu_function<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(threads->backend, count);
    pl::cpu_function<void (*)(ggml_backend_t, ggml_threadpool_t)>("ggml_backend_cpu_set_threadpool")(threads->backend,
                                                                                                     threads->pool);
    // A graph of one custom node is the public way to run a function on every thread of a pool.
    auto run = [](ggml_tensor *, int, int, void *self) { (*static_cast<pl::Threads *>(self)->work)(); };
    ggml_context *arena = threads->arena = ggml_init({1 << 16, nullptr, false});
    threads->graph = ggml_new_graph_custom(arena, 4, false);
    ggml_build_forward_expand(
        threads->graph, ggml_custom_4d(arena, GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, run, GGML_N_TASKS_MAX, threads));
    return threads;
}

PL_EXPORT ggml_threadpool_t pl_threads_pool(const pl::Threads *threads) { return threads->pool; }
