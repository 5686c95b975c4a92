// Checks every CPU kernel of one instruction set. Usage: kernels SET MODULE EFFORT SEED
// At an effort of 0, only the self-tests run.
#include "checks.h"
#include "exports.h"
#include "harness.h"

int main(int count, char **arguments) {
    start(count, arguments);
    const std::string set = arguments[1];
    if (effort > 0 && set != "plain" && set != "neon") check_products(), check_row_operations(), check_low_rank();
    if (effort > 0) check_attention(), check_chains();
    const auto names = kernel_names();
    for (size_t i = 0; i < names.size(); i++) {
        repeat("the " + names[i] + " kernel", 0, 1, [&](int) {
            expect(effort == 0 || uses(names[i]) > 0, "no check has used it");
            // Half of what would turn it off at start.
            expect_near(pl_kernel_test(i), 0, 0.005, 0);
        });
    }
    return finish();
}
