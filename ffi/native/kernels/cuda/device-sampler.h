// Keeps a pass's logits on the GPU, and picks tokens there, so that only the picks cross the bus.
#pragma once

#include "gpu.h"
#include "sampler/sampler.h"

#include <chrono>

namespace pl {

class DeviceSampler {
  public:
    static size_t bytes_for(int32_t vocabulary, int32_t rows) { return sizeof(float) * vocabulary * rows; }
    // The one of this thread's whose rows include this address, or null.
    static DeviceSampler *holding(const float *logits);

    DeviceSampler(const Gpu &gpu, int32_t vocabulary, int32_t rows);
    ~DeviceSampler();

    // A pass may run as several graphs, each of which overwrites the logits of the last.
    void keep(const ggml_tensor *logits, int32_t first_row);
    float *row(int32_t index) const { return rows.at<float>(bytes_for(vocabulary, index)); }
    void copy_out(const float *row, float *to) const;

    // Returns at once. The picks and their samplers are not read again.
    void start(const std::vector<Pick *> &picks);
    // Waits for all that the GPU has been given, unless the picks have come.
    const Picked *results();
    std::chrono::steady_clock::time_point arrival;

  private:
    const Gpu gpu;
    const int32_t vocabulary;
    const Memory rows, results_there, results_here;
    Memory calls_there, calls_here;
    bool is_running = false;
};

}  // namespace pl
