// Changes how ggml's host buffers are allocated and cleared.
#include "overrides.h"

#include <ggml-backend-impl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace {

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

}  // namespace

// Every step reads all the weights, and with huge pages it misses the TLB less.
void pl::tune_host_buffers() {
    static const auto allocate = ggml_backend_cpu_buffer_type()->iface.alloc_buffer;
    ggml_backend_cpu_buffer_type()->iface.alloc_buffer = [](ggml_backend_buffer_type_t type, size_t size) {
        ggml_backend_buffer_t buffer = allocate(type, size);
        if (!buffer) return buffer;
        advise(buffer, MADV_HUGEPAGE);
        buffer->iface.clear = clear_lazily;
        return buffer;
    };
    // ggml's 32 bytes would split half of the AVX-512 loads.
    ggml_backend_cpu_buffer_type()->iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{64}; };
}
