// The threads of one pool while they run a graph, and the barrier at which they wait for each other.
#pragma once

#include <ggml-cpu.h>

#include <atomic>

namespace pl {

// ggml's barrier only spins, so a thread that waits can keep the one that it waits for off their core for a whole time
// slice. This one spins only while it has the core to itself, and not for long.
class Team {
  public:
    // Before the pool's threads are given a graph.
    void prepare(int count);
    // Each thread's first act in a graph. Thread 0 is the one that called `prepare`.
    void enter(int thread);
    void barrier(int thread);
    // The last barrier of a graph. If they `linger`, the other threads then stay awake a moment for the next graph.
    void leave(int thread, bool linger);

  private:
    std::atomic<int> threads = 1;
    // Counts of graphs.
    std::atomic<int> prepared = 0, entered = 0;
    alignas(64) std::atomic<int> arrived = 0;
    alignas(64) std::atomic<int> round = 0, sleepers = 0;
    // Where each thread last ran.
    alignas(64) std::atomic<int16_t> cores[GGML_MAX_N_THREADS] = {};

    bool shares_core(int thread) const;
    void await_round(int thread, int current);
};

}  // namespace pl
