// A libcuda.so.1 that says what MOCK_VERSION, MOCK_STATUS and MOCK_CAPABILITY tell it to, and runs nothing.
// With a status of -1 it crashes, and with -2 it hangs.
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

extern "C" {

int cuDriverGetVersion(int *version) { return *version = setting("MOCK_VERSION", 13000), 0; }

int cuInit(unsigned) {
    const int status = setting("MOCK_STATUS", 0);
    printf("a driver's chatter"), fflush(stdout);
    if (status == -1) raise(SIGSEGV);
    while (status == -2) pause();
    return status;
}

int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }

int cuDeviceGetAttribute(int *value, int attribute, int) {
    const int capability = setting("MOCK_CAPABILITY", 90);
    return *value = attribute == 75 ? capability / 10 : capability % 10, 0;
}

// The real back end links to these.
#define UNSUPPORTED(name) \
    int name() { return 801; }
UNSUPPORTED(cuGetErrorString)
UNSUPPORTED(cuMemAddressFree)
UNSUPPORTED(cuMemAddressReserve)
UNSUPPORTED(cuMemCreate)
UNSUPPORTED(cuMemGetAllocationGranularity)
UNSUPPORTED(cuMemMap)
UNSUPPORTED(cuMemRelease)
UNSUPPORTED(cuMemSetAccess)
UNSUPPORTED(cuMemUnmap)
}
