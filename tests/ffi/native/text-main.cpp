// Drives the sampler, the tokenizer and the grammar matcher for a sanitizer. Usage: text SET MODULE EFFORT SEED MODEL
#include "checks.h"
#include "harness.h"

#include <cstdlib>

extern "C" [[gnu::weak]] void __lsan_do_leak_check();

int main(int count, char **arguments) {
    start(count, arguments);
    check_sampler();
    check_tokenizer_and_matcher(arguments[5]);
    if (__lsan_do_leak_check) __lsan_do_leak_check();
    // Nothing joins a matcher's thread, so libllama's static destructors would seem to race with its last reads.
    std::_Exit(finish());
}
