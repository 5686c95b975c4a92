// The steps that our kernels take in one graph. Each says which memory it touches, and the threads meet at a barrier
// only where one could otherwise touch what another is still using.
#pragma once

#include "team.h"

#include <functional>
#include <memory>
#include <vector>

namespace pl {

struct Access {
    uintptr_t start;
    size_t bytes;
    // If not 0, item i touches only the bytes from i * stride to (i + 1) * stride.
    size_t stride;
};

// All of a tensor, in any order.
Access whole(const ggml_tensor *tensor);

// One thread's view of a step that all threads share.
struct Worker {
    int thread, threads;
    // How many jobs have been taken from each thread's share, `spacing` apart.
    std::atomic<int32_t> *taken;
    size_t spacing;

    // Does this thread's own run of the jobs, which keeps its reads sequential, and then helps the next few threads.
    // Helping all of them costs a cache miss for each, which pays only if the jobs are `lengthy`.
    template <class Job> void share(int32_t jobs, bool lengthy, Job job) const {
        for (int i = 0; i < (lengthy ? threads : std::min(threads, 3)); i++) {
            const int owner = (thread + i) % threads;
            const int32_t first = int64_t{jobs} * owner / threads, end = int64_t{jobs} * (owner + 1) / threads;
            for (int32_t next; (next = first + taken[owner * spacing].fetch_add(1, std::memory_order_relaxed)) < end;)
                job(next);
        }
    }
};

class Schedule {
  public:
    using Reads = std::initializer_list<Access>;

    // A step over items, usually tokens. Each thread takes the same ones in every such step, so a chain of them needs
    // no barrier. If the `elements` in all are few, thread 0 takes every item.
    void add_by_item(int32_t items, int64_t elements, Access write, Reads reads,
                     std::function<void(int32_t, int32_t)> run);
    void add_shared(Access write, Reads reads, std::function<void(const Worker &)> run);
    // Notes that the threads pass a barrier here anyway.
    void add_break() { pending.clear(); }

    size_t size() const { return steps.size(); }
    // After the last step has been added, and before each run.
    void reset(int threads);
    void run(size_t first, size_t end, Team &team, int thread, int threads) const;

  private:
    struct Step {
        // 0 for a shared step, and 1 for one that thread 0 takes alone.
        int32_t sharing, items;
        bool waits;
        std::function<void(int32_t, int32_t)> by_item;
        std::function<void(const Worker &)> shared;
    };
    struct Touch {
        Access access;
        int32_t sharing;
        bool writes;
    };

    std::vector<Step> steps;
    // What the steps since the last barrier touch.
    std::vector<Touch> pending;
    std::unique_ptr<std::atomic<int32_t>[]> taken;

    bool must_wait(int32_t sharing, Access write, Reads reads);
};

}  // namespace pl
