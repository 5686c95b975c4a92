// Errors, logs, threads with large stacks, and the settings of the engine process.
#include "plumbline.h"

#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <system_error>

namespace {

thread_local std::string errors;
bool verbose = false;

void on_log(ggml_log_level level, const char *text, void *) {
    if (verbose) fputs(text, stderr);
    if (level == GGML_LOG_LEVEL_ERROR && errors.size() < 4096) errors += text;
}

}  // namespace

namespace pl {

void report(std::string_view line) { errors.append(line).push_back('\n'); }

int32_t copy_out(std::string_view text, char *out, int32_t capacity) {
    std::copy_n(text.data(), std::min<size_t>(text.size(), capacity), out);
    return text.size();
}

pthread_t start_thread(size_t stack_bytes, std::function<void()> work) {
    using Work = std::function<void()>;
    auto owned = std::make_unique<Work>(std::move(work));
    auto run = [](void *argument) -> void * {
        (*std::unique_ptr<Work>(static_cast<Work *>(argument)))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_t thread;
    const int status = pthread_create(&thread, &attributes, run, owned.get());
    pthread_attr_destroy(&attributes);
    if (status != 0) throw std::system_error(status, std::generic_category(), "cannot start a thread");
    owned.release();
    return thread;
}

void run_with_stack(size_t stack_bytes, const std::function<void()> &work) {
    std::exception_ptr failure;
    auto catching = [&] {
        try {
            work();
        } catch (...) {
            failure = std::current_exception();
        }
    };
    pthread_join(start_thread(stack_bytes, catching), nullptr);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pl

PL_EXPORT void pl_init(bool log_everything) {
    verbose = log_everything;
    llama_log_set(on_log, nullptr);
}

PL_EXPORT int32_t pl_error(char *out, int32_t capacity) {
    const int32_t length = pl::copy_out(errors, out, capacity);
    errors.clear();
    return length;
}

PL_EXPORT void pl_become_engine() {
    // Covers the time in which JavaScript cannot see the channel close, such as a long load.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // An abort should show its cause. ggml's handler would start a debugger, and Bun's would blame Bun.
    ggml_set_abort_callback([](const char *message) { fprintf(stderr, "%s%s\n", errors.c_str(), message); });
    signal(SIGABRT, SIG_DFL);
    // Snapshots come and go by the megabyte, and fresh pages cost more than the copy into them.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

PL_EXPORT bool pl_library_open(const char *name) { return dlopen(name, RTLD_NOW) != nullptr; }
