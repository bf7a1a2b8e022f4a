// What the parts of the stand-in share. libcuda defines it all, and libnvcuvid links to that.
//
// Types come from the published headers, never from vendor/abi, so that a mistake there shows.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include <ffnvcodec/dynlink_cuda.h>

namespace standin {

constexpr int DEVICES = 2;
constexpr auto INVALID_VALUE = CUresult(1), OUT_OF_MEMORY = CUresult(2);
constexpr auto NOT_INITIALISED = CUresult(3), NOT_SUPPORTED = CUresult(801);

// Guards all state. It is never held during a callback.
extern std::recursive_mutex lock;
using Guard = std::lock_guard<std::recursive_mutex>;

// Fails the test, whatever the caller does with the code.
CUresult breach(const std::string &what);
// Counts of calls and of live objects, and the tests' settings, all by name.
long &number(const std::string &name);

enum Needs { NOTHING, INIT, CONTEXT };
// What every call starts with: count it, check its preconditions, and fail it if a test asked.
CUresult begin(const char *call, Needs needs);
CUresult initialise();
std::vector<int> &context_stack();
inline int current_device() { return context_stack().back(); }

// Device addresses lie outside the host's address space, and are never used twice.
CUresult allocate(CUdeviceptr *address, size_t size);
CUresult release(CUdeviceptr address);
// The host memory behind a range on the current device; or null, after a breach.
uint8_t *resolve(CUdeviceptr address, size_t size, const char *user);
CUdeviceptr allocation_of(CUdeviceptr address);

// Work runs only when something waits for it, so a missing wait leaves garbage behind.
CUresult enqueue(CUstream stream, std::vector<CUdeviceptr> touched, std::function<void()> work);
bool is_awaited_by_work(CUdeviceptr allocation);

}  // namespace standin

#define BEGIN(needs)                                                                               \
    if (CUresult refusal = standin::begin(__func__, standin::needs))                               \
        return refusal;
#define BEGIN_LOCKED(needs) BEGIN(needs) standin::Guard guard(standin::lock);
#define REQUIRE(condition, what)                                                                   \
    if (!(condition))                                                                              \
        return standin::breach(std::string(__func__) + ": " + what);

// Declaring a function by its published type makes the compiler check our definition.
#define PUBLISHED(name) extern "C" t##name name;
