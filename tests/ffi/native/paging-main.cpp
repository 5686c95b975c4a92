// Checks cell tables, and the GPU's plans and sampler. Usage: paging SET MODULE EFFORT SEED GPU MODEL...
#include "checks.h"
#include "exports.h"
#include "harness.h"

#include <cstdlib>

int main(int count, char **arguments) {
    start(count, arguments);
    for (int i = 6; i < count; i++) check_cell_tables(arguments[i]);
    check_tiling();
    if (!pl_backend_load(arguments[5]) || !pl_cuda_kernels_open(arguments[5])) return EXIT_FAILURE;
    check_device_kernels();
    std::_Exit(finish());
}
