// Device memory, and copies.

#include <cstdlib>
#include <cstring>
#include <map>

#include "standin.h"

namespace standin {
namespace {

struct Block {
    uint8_t *host;
    size_t size;
    int device;
};

constexpr long TOTAL_BYTES = 4L << 30;
auto &blocks = *new std::map<CUdeviceptr, Block>;
CUdeviceptr next_address = 0x0D00ULL << 48;

long free_bytes()
{
    return (number("memory limit") ? number("memory limit") : TOTAL_BYTES) - number("live bytes");
}

}  // namespace

CUresult allocate(CUdeviceptr *address, size_t size)
{
    if (size > size_t(TOTAL_BYTES) || long(size) > free_bytes())
        return OUT_OF_MEMORY;
    // Exactly this size, so that AddressSanitizer sees the kernel leave it.
    auto *host = static_cast<uint8_t *>(malloc(size));
    if (!number("decodes nothing"))
        memset(host, 0xA5 + number("live blocks") % 64, size);
    blocks[*address = next_address] = {host, size, current_device()};
    next_address += (size + 0x1FFFF) & ~0xFFFFULL;
    number("live bytes") += size;
    number("live blocks")++;
    return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address)
{
    const auto found = blocks.find(address);
    REQUIRE(found != blocks.end(), "not a live allocation")
    REQUIRE(found->second.device == current_device(), "memory of another context")
    REQUIRE(!is_awaited_by_work(address), "queued work still uses this memory")
    number("live bytes") -= found->second.size;
    number("live blocks")--;
    free(found->second.host);
    blocks.erase(found);
    return CUDA_SUCCESS;
}

CUdeviceptr allocation_of(CUdeviceptr address)
{
    auto found = blocks.upper_bound(address);
    if (found == blocks.begin())
        return 0;
    --found;
    return address < found->first + found->second.size ? found->first : 0;
}

uint8_t *resolve(CUdeviceptr address, size_t size, const char *user)
{
    const CUdeviceptr start = allocation_of(address);
    if (!start || address + size > start + blocks[start].size)
        breach(std::string(user) + ": outside any live allocation");
    else if (blocks[start].device != current_device())
        breach(std::string(user) + ": memory of another context");
    else
        return blocks[start].host + (address - start);
    return nullptr;
}

}  // namespace standin

using namespace standin;

PUBLISHED(cuMemAlloc_v2) PUBLISHED(cuMemFree_v2) PUBLISHED(cuMemsetD8Async)
PUBLISHED(cuMemcpyHtoDAsync_v2) PUBLISHED(cuMemcpyDtoHAsync_v2) PUBLISHED(cuMemcpyDtoDAsync_v2)

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(size, "no bytes")
    return allocate(address, size);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    BEGIN_LOCKED(CONTEXT)
    return release(address);
}

extern "C" CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    BEGIN_LOCKED(CONTEXT)
    *available = free_bytes();
    *total = TOTAL_BYTES;
    return CUDA_SUCCESS;
}

extern "C" CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address)
{
    BEGIN_LOCKED(INIT)
    REQUIRE(attribute == 9, "only the device's ordinal is modelled")
    const CUdeviceptr start = allocation_of(address);
    if (!start)
        return INVALID_VALUE;
    *static_cast<int *>(value) = blocks[start].device;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t size, CUstream stream)
{
    BEGIN_LOCKED(CONTEXT)
    return enqueue(stream, {target}, [=] {
        if (uint8_t *to = resolve(target, size, "cuMemsetD8Async"))
            memset(to, value, size);
    });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    BEGIN_LOCKED(CONTEXT)
    return enqueue(stream, {target}, [=] {
        if (uint8_t *to = resolve(target, size, "cuMemcpyHtoDAsync"))
            memcpy(to, source, size);
    });
}

CUresult cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    BEGIN_LOCKED(CONTEXT)
    return enqueue(stream, {source}, [=] {
        if (const uint8_t *from = resolve(source, size, "cuMemcpyDtoHAsync"))
            memcpy(target, from, size);
    });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(target + size <= source || source + size <= target, "the ranges overlap")
    return enqueue(stream, {target, source}, [=] {
        uint8_t *to = resolve(target, size, "cuMemcpyDtoDAsync");
        const uint8_t *from = resolve(source, size, "cuMemcpyDtoDAsync");
        if (to && from)
            memcpy(to, from, size);
    });
}
