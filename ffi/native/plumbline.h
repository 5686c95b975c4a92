// What the files of the native layer share. The exported functions are listed in ../symbols.ts.
#pragma once

#include <llama.h>
#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#define PL_EXPORT extern "C" __attribute__((visibility("default")))

namespace pl {

// Adds a line to the calling thread's error text, which pl_error hands over.
void report(std::string_view line);

inline void require(bool holds, std::string_view otherwise) {
    if (!holds) throw std::runtime_error(std::string(otherwise));
}

// No exception may cross the C ABI.
template <class Result, class Work> Result guarded(Result failure, Work work) noexcept {
    try {
        return work();
    } catch (const std::exception &error) {
        report(error.what());
        return failure;
    }
}

// Copies as much as fits, and returns the whole length.
int32_t copy_out(std::string_view text, char *out, int32_t capacity);

// std::regex in the tokenizer and llguidance's compiler both recurse on their input, and an overflow cannot be
// caught. Stack pages cost nothing until they are touched.
pthread_t start_thread(size_t stack_bytes, std::function<void()> work);
void run_with_stack(size_t stack_bytes, const std::function<void()> &work);

template <class Function> Function cpu_function(const char *name) {
    auto *cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    return reinterpret_cast<Function>(ggml_backend_reg_get_proc_address(cpu, name));
}

}  // namespace pl
