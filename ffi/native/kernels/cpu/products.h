// Plans one graph's matrix products, of dense layers and of experts, and its reads of packed embeddings.
#pragma once

#include "catalogue.h"
#include "room.h"

namespace pl {

class Products {
  public:
    // `prepared` holds the inputs of one product at a time, in the form that its kernel reads.
    Products(Schedule &schedule, Room &prepared) : schedule(schedule), prepared(prepared) {}

    // Whether `add` takes this node. It then covers any way in which the node's first source is packed.
    static bool suits(const ggml_tensor *node);
    void add(const ggml_tensor *node);
    // Every node that runs must be shown, since it may overwrite inputs that were prepared.
    void note_write(const ggml_tensor *node);

  private:
    Schedule &schedule;
    Room &prepared;
    // What `prepared` will hold when the steps so far have run. Q, K and V share their inputs, and so do gate and up.
    const ggml_tensor *prepared_from = nullptr;
    decltype(MatrixKernel::prepare) prepared_by = nullptr;

    void add_lookup(const ggml_tensor *node);
    Access prepare(const ggml_tensor *inputs, const MatrixKernel &kernel, size_t stride);
};

}  // namespace pl
