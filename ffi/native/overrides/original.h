// Finds the function that one of our hooks stands in for.
#pragma once

#include <dlfcn.h>
#include <ggml-backend-impl.h>

#define PL_OVERRIDE __attribute__((visibility("default")))

namespace pl {

// In libllama or ggml's base, which are loaded after this library.
template <class Function> Function *original(const char *name) {
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

// In a device's back end. RTLD_NEXT would not find it, since ggml opens those locally.
template <class Function> Function *original(ggml_backend_dev_t device, const char *name) {
    Dl_info module;
    dladdr(reinterpret_cast<void *>(device->iface.get_name), &module);
    return reinterpret_cast<Function *>(dlsym(dlopen(module.dli_fname, RTLD_NOW | RTLD_NOLOAD), name));
}

}  // namespace pl
