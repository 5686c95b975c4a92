// A CUDA runtime with one H100 that computes and copies nothing. It counts what it is asked, in the file that
// PRETEND_COUNTS names. pretend-runtime.ts adds every other function that is imported, as one that only succeeds.
#include <driver_types.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

namespace {

// Mirrored by pretend-runtime.ts.
struct Counts {
    double launches, captures, graph_launches, bytes_up, bytes_down, waits, bytes_used;
};

Counts &counts() {
    static void *const file =
        mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("PRETEND_COUNTS"), O_RDWR), 0);
    return *static_cast<Counts *>(file);
}

constexpr size_t capacity = size_t{80} << 30;
constexpr int multiprocessors = 132, shared_bytes = 227 << 10;
auto &sizes = *new std::map<void *, size_t>();
bool is_capturing = false;

// Pages that are never touched cost nothing.
int allocate(void **memory, size_t bytes) {
    *memory = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *memory == MAP_FAILED ? cudaErrorMemoryAllocation : cudaSuccess;
}

int any_handle(void **handle) { return *handle = &is_capturing, 0; }
int launch() { return counts().launches++, 0; }
int wait() { return is_capturing ? cudaErrorStreamCaptureUnsupported : (counts().waits++, 0); }

}  // namespace

extern "C" {

int cudaGetDeviceCount(int *count) { return *count = 1, 0; }
int cudaGetDevice(int *device) { return *device = 0, 0; }
int cudaDeviceGetPCIBusId(char *id, int, int) { return strcpy(id, "0000:01:00.0"), 0; }
const char *cudaGetErrorString(int) { return "an error of the pretend runtime"; }

int cudaGetDeviceProperties(cudaDeviceProp *device, int) {
    *device = {"Pretend H100"};
    device->major = 9, device->totalGlobalMem = capacity, device->multiProcessorCount = multiprocessors;
    device->warpSize = 32, device->maxThreadsPerBlock = 1024;
    device->sharedMemPerBlock = 48 << 10, device->sharedMemPerBlockOptin = shared_bytes;
    return 0;
}

int cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    const std::map<cudaDeviceAttr, int> known = {{cudaDevAttrMultiProcessorCount, multiprocessors},
                                                 {cudaDevAttrMaxSharedMemoryPerMultiprocessor, shared_bytes + 1024},
                                                 {cudaDevAttrMaxSharedMemoryPerBlockOptin, shared_bytes}};
    return *value = known.count(attribute) ? known.at(attribute) : 1, 0;
}

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
// Its compute capability is 9.0. With no virtual memory, ggml's pool uses cudaMalloc.
int cuDeviceGetAttribute(int *value, int attribute, int) {
    return *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0, 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { return *blocks = 2, 0; }

int cudaFuncGetAttributes(cudaFuncAttributes *attributes, void *) {
    *attributes = {};
    attributes->ptxVersion = attributes->binaryVersion = 90;
    return 0;
}

int cudaMemGetInfo(size_t *free, size_t *total) { return *free = capacity - counts().bytes_used, *total = capacity, 0; }
int cudaMallocHost(void **memory, size_t bytes) { return allocate(memory, bytes); }

int cudaMalloc(void **memory, size_t bytes) {
    if (counts().bytes_used + bytes > capacity || allocate(memory, bytes) != 0) return cudaErrorMemoryAllocation;
    return counts().bytes_used += sizes[*memory] = bytes, 0;
}

int cudaFree(void *memory) {
    const auto found = sizes.extract(memory);
    if (found) counts().bytes_used -= found.mapped(), munmap(memory, found.mapped() + 1);
    return 0;
}

int cudaMemcpyAsync(void *, const void *, size_t bytes, cudaMemcpyKind kind, void *) {
    if (kind == cudaMemcpyHostToDevice) counts().bytes_up += bytes;
    if (kind == cudaMemcpyDeviceToHost) counts().bytes_down += bytes;
    // A replay would read or write the host's memory as it was laid out at the capture.
    return is_capturing && kind != cudaMemcpyDeviceToDevice ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

int cudaStreamCreateWithFlags(void **stream, int) { return any_handle(stream); }
int cudaEventCreateWithFlags(void **event, int) { return any_handle(event); }
int cublasCreate_v2(void **handle) { return any_handle(handle); }
void *__cudaRegisterFatBinary(void *) { return &is_capturing; }

int __cudaLaunchKernel() { return launch(); }
int cudaLaunchKernel() { return launch(); }
int cudaLaunchKernelExC() { return launch(); }
int cublasGemmEx() { return launch(); }
int cudaStreamSynchronize() { return wait(); }
int cudaDeviceSynchronize() { return wait(); }

int cudaStreamBeginCapture() { return is_capturing = true, counts().captures++, 0; }
int cudaStreamEndCapture(void *, void **graph) { return is_capturing = false, any_handle(graph); }
int cudaStreamIsCapturing(void *, int *status) { return *status = is_capturing, 0; }
int cudaGraphInstantiate(void **graph) { return any_handle(graph); }
int cudaGraphLaunch() { return counts().graph_launches++, 0; }
}
