// What the pretend back end and its kernels share.
#pragma once

#include "kernels/cuda/calls.h"

#include <functional>
#include <vector>

// Work waits here for as long as CUDA would allow, so that a missing wait shows as a stale result.
struct Stream {
    std::vector<std::function<void()>> queue;
    // While a graph is captured, where its calls go.
    std::vector<pl::AttentionCall> *captured = nullptr;

    void drain() {
        for (const auto &work : queue) work();
        queue.clear();
    }
};

void attend(const pl::AttentionCall &call);
