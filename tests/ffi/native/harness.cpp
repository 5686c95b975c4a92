// Starts a native test program, and counts and reports its failures.
#include "harness.h"
#include "exports.h"

#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

double effort;
Random dice;

namespace {

#ifdef __x86_64__
const std::vector<std::string> set_names = {"plain", "avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16", "amx"};
#else
const std::vector<std::string> set_names = {"plain", "neon"};
#endif

uint64_t seed;
int runs = 0, failures = 0;
bool has_failed;
std::string description;

int index_of(const std::vector<std::string> &names, const std::string &name) {
    const auto found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? -1 : found - names.begin();
}

[[noreturn]] void refuse(const char *why) {
    std::fprintf(stderr, "%s\n", why);
    std::exit(2);
}

}  // namespace

// ggml hands a graph to its threads by atomics that ThreadSanitizer cannot see. This function's first reads come before
// the signal of our own that stands in for them. Races in what it calls are still reported.
PL_EXPORT const char *__tsan_default_suppressions() { return "race_top:pl::RewrittenGraph::run\n"; }

bool attends_in_shorts;

void start(int count, char **arguments) {
    if (count < 5) refuse("The first arguments must be SET MODULE EFFORT SEED");
    const int set = index_of(set_names, arguments[1]);
    if (set < 0 || !(pl_sets_supported() >> set & 1)) refuse("This processor has no such instruction set");
    attends_in_shorts = index_of({"plain", "neon", "avx512"}, arguments[1]) < 0;
    effort = std::atof(arguments[3]), seed = std::atoll(arguments[4]);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    pl_init(false);
    if (pl_set_choose(set) != set) refuse("The instruction set was not taken");
    const std::string module = arguments[2];
    const bool is_file = module.size() > 3 && module.substr(module.size() - 3) == ".so";
    if (!pl_backend_load_cpu(arguments[2], is_file ? arguments[2] : "")) refuse("ggml's CPU module did not load");
    enable_kernels(true);
}

int finish() {
    std::printf("%d runs, %d failed\n", runs, failures);
    return failures > 0;
}

void repeat(const std::string &name, int count, int fewest, const std::function<void(int)> &check) {
    for (int run = 0; run < std::max<double>(fewest, count * effort); run++, runs++) {
        dice = {seed};
        for (char letter : name) dice = {dice.next() + letter};
        dice = {dice.next() + run};
        description = name + ", run " + std::to_string(run), has_failed = false;
        check(run);
    }
}

void describe(const char *format, ...) {
    char text[200];
    va_list values;
    va_start(values, format);
    std::vsnprintf(text, sizeof text, format, values);
    va_end(values);
    description.append(", ").append(text);
}

void expect(bool holds, const char *what) {
    if (holds || has_failed) return;
    has_failed = true, failures++;
    std::printf("FAILED %s: %s\n", description.c_str(), what);
}

void expect_near(double got, double due, double tolerance, int64_t index) {
    if (std::abs(got - due) <= tolerance || has_failed) return;
    char text[200];
    std::snprintf(text, sizeof text, "value %ld is %.8g, and not within %.2g of %.8g", index, got, tolerance, due);
    expect(false, text);
}

std::vector<std::string> kernel_names() {
    std::vector<std::string> names;
    char name[32];
    for (int i = 0; i < pl_kernel_count(); i++) names.emplace_back(name, pl_kernel_name(i, name, sizeof name));
    return names;
}

bool has_kernel(const std::string &name) { return index_of(kernel_names(), name) >= 0; }

int64_t uses(const std::string &name) { return has_kernel(name) ? pl_kernel_uses(index_of(kernel_names(), name)) : 0; }

void enable_kernels(bool enabled) {
    for (int i = 0; i < pl_kernel_count(); i++) pl_kernel_enable(i, enabled);
}

pl::Threads &pool_of(int threads) {
    static pl::Threads *pools[most_threads + 1];
    if (!pools[threads]) pools[threads] = pl_threads_new(threads);
    return *pools[threads];
}
