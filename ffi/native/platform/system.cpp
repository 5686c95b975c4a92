// Errors, logs, threads, back ends and devices.
#include "plumbline.h"

#include <dlfcn.h>
#include <ggml-backend-impl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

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

// Gives the kernel advice on the whole pages inside a buffer, and returns them if it was taken.
std::pair<char *, char *> advise(ggml_backend_buffer_t buffer, int advice) {
    const uintptr_t page = getpagesize(), begin = reinterpret_cast<uintptr_t>(ggml_backend_buffer_get_base(buffer));
    auto *first = reinterpret_cast<char *>((begin + page - 1) & -page);
    auto *last = reinterpret_cast<char *>((begin + buffer->size) & -page);
    if (first < last && madvise(first, last - first, advice) == 0) return {first, last};
    return {};
}

// libllama zeroes the whole cache at start, which would make all of it resident. Giving the pages back to the
// kernel zeroes them too, and then only the cells that are used cost memory or time.
void clear_lazily(ggml_backend_buffer_t buffer, uint8_t value) {
    auto *begin = static_cast<char *>(ggml_backend_buffer_get_base(buffer)), *end = begin + buffer->size;
    advise(buffer, MADV_NOHUGEPAGE);
    auto [first, last] = advise(buffer, MADV_DONTNEED);
    if (value != 0 || !first) first = last = end;
    memset(begin, value, first - begin);
    memset(last, value, end - last);
}

// Every step reads all the weights, and with huge pages it misses the TLB less.
void tune_host_buffers() {
    static const auto allocate = ggml_backend_cpu_buffer_type()->iface.alloc_buffer;
    ggml_backend_cpu_buffer_type()->iface.alloc_buffer = [](ggml_backend_buffer_type_t type, size_t size) {
        ggml_backend_buffer_t buffer = allocate(type, size);
        if (!buffer) return buffer;
        advise(buffer, MADV_HUGEPAGE);
        buffer->iface.clear = clear_lazily;
        return buffer;
    };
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

PL_EXPORT bool pl_backend_load_cpu(const char *folder) {
    return pl::guarded(false, [&] {
        ggml_backend_load_all_from_path(folder);
        llama_backend_init();
        ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        if (!cpu) return false;
        tune_host_buffers();
        pl::tune_graphs(cpu);
        return true;
    });
}

PL_EXPORT bool pl_backend_load(const char *path) {
    return pl::guarded(false, [&] { return ggml_backend_load(path) != nullptr; });
}

// -1 if no CUDA back end is loaded.
PL_EXPORT int32_t pl_gpu_count() {
    ggml_backend_reg_t backend = ggml_backend_reg_by_name("CUDA");
    return backend ? static_cast<int32_t>(ggml_backend_reg_dev_count(backend)) : -1;
}

PL_EXPORT ggml_backend_dev_t pl_gpu(int32_t index) {
    return ggml_backend_reg_dev_get(ggml_backend_reg_by_name("CUDA"), index);
}

// `bytes` receives the free and the total memory.
PL_EXPORT int32_t pl_gpu_describe(ggml_backend_dev_t gpu, double *bytes, char *name, int32_t capacity) {
    size_t free = 0, total = 0;
    ggml_backend_dev_memory(gpu, &free, &total);
    bytes[0] = free, bytes[1] = total;
    return pl::copy_out(ggml_backend_dev_description(gpu), name, capacity);
}

PL_EXPORT bool pl_quantize(const char *source, const char *target, int32_t file_type) {
    auto parameters = llama_model_quantize_default_params();
    parameters.ftype = static_cast<llama_ftype>(file_type);
    parameters.allow_requantize = true;
    parameters.max_buf_size = size_t{256} << 20;
    return pl::guarded(false, [&] { return llama_model_quantize(source, target, &parameters) == 0; });
}
