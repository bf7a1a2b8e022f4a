// Two GPUs, and their primary contexts.

#include <cstdio>

#include "standin.h"

using namespace standin;

PUBLISHED(cuInit) PUBLISHED(cuDeviceGetCount) PUBLISHED(cuDeviceGet) PUBLISHED(cuDeviceGetName)
PUBLISHED(cuDevicePrimaryCtxRetain) PUBLISHED(cuDevicePrimaryCtxRelease) PUBLISHED(cuGetErrorName)
PUBLISHED(cuCtxPushCurrent_v2) PUBLISHED(cuCtxPopCurrent_v2)

// A context's handle is the address of its count of retains.
static int retains[DEVICES];
// Unlike an ordinal, so that one cannot pass for the other.
constexpr CUdevice FIRST_DEVICE = 70;

static bool exists(CUdevice device)
{
    return FIRST_DEVICE <= device && device < FIRST_DEVICE + DEVICES;
}

CUresult cuInit(unsigned flags)
{
    BEGIN(NOTHING)
    REQUIRE(!flags, "flags must be 0")
    return initialise();
}

extern "C" CUresult cuDriverGetVersion(int *version)
{
    BEGIN(NOTHING)
    *version = 12040;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
    *name = code == OUT_OF_MEMORY         ? "CUDA_ERROR_OUT_OF_MEMORY"
            : code == NOT_INITIALISED     ? "CUDA_ERROR_NOT_INITIALIZED"
            : code == CUDA_ERROR_UNKNOWN ? "CUDA_ERROR_UNKNOWN"
                                          : nullptr;
    return *name ? CUDA_SUCCESS : INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    BEGIN(INIT)
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    BEGIN(INIT)
    *device = FIRST_DEVICE + ordinal;
    REQUIRE(exists(*device), "no such ordinal")
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device)
{
    BEGIN(INIT)
    REQUIRE(exists(device), "no such device")
    snprintf(name, room, "Stand-in %s", device == FIRST_DEVICE ? "Hopper" : "Ada");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    BEGIN_LOCKED(INIT)
    REQUIRE(exists(device), "no such device")
    retains[device - FIRST_DEVICE]++;
    *context = CUcontext(&retains[device - FIRST_DEVICE]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    BEGIN_LOCKED(INIT)
    REQUIRE(exists(device) && retains[device - FIRST_DEVICE] > 0, "more releases than retains")
    retains[device - FIRST_DEVICE]--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    BEGIN_LOCKED(INIT)
    for (int ordinal = 0; ordinal < DEVICES; ordinal++) {
        if (context == CUcontext(&retains[ordinal]) && retains[ordinal]) {
            context_stack().push_back(ordinal);
            return CUDA_SUCCESS;
        }
    }
    return breach("cuCtxPushCurrent: not a retained context");
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    BEGIN(CONTEXT)
    *context = CUcontext(&retains[current_device()]);
    context_stack().pop_back();
    return CUDA_SUCCESS;
}
