// Breaches, counters and injected failures, and the functions through which tests reach them.

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "standin.h"

namespace standin {

std::recursive_mutex lock;

namespace {

struct Failure {
    long after, times;
    int code;
};

struct Stack : std::vector<int> {
    ~Stack()
    {
        if (!empty())
            breach("a thread ended with a context still pushed");
    }
};

// Never destroyed, because calls may come while the process exits.
auto &numbers = *new std::map<std::string, long>;
auto &failures = *new std::map<std::string, Failure>;
std::atomic<pid_t> owner;

constexpr int GLOBAL_CAPTURE = 0, RELAXED_CAPTURE = 2;
thread_local int capture_mode = GLOBAL_CAPTURE;
// What spoils a graph that another thread is capturing in global mode.
const auto &UNSAFE = *new std::set<std::string>{
    "cuMemAlloc_v2",      "cuMemFree_v2",        "cuStreamSynchronize",     "cuModuleLoadData",
    "cuvidCreateDecoder", "cuvidDestroyDecoder", "cuvidReconfigureDecoder", "cuvidMapVideoFrame64",
};

}  // namespace

CUresult breach(const std::string &what)
{
    const char *path = getenv("STANDIN_BREACHES");
    FILE *log = path ? fopen(path, "a") : nullptr;
    fprintf(log ? log : stderr, "%s\n", what.c_str());
    if (!log)
        abort();
    fclose(log);
    return INVALID_VALUE;
}

long &number(const std::string &name) { return numbers[name]; }

std::vector<int> &context_stack()
{
    thread_local Stack stack;
    return stack;
}

CUresult initialise()
{
    owner = getpid();
    // For tests that count the processes that start CUDA.
    if (const char *path = getenv("STANDIN_STARTS"))
        std::ofstream(path, std::ios::app) << owner << '\n';
    return CUDA_SUCCESS;
}

CUresult begin(const char *call, Needs needs)
{
    const std::string name = call;
    if (owner && owner != getpid()) {
        // A process cannot know that another library started CUDA before the fork, so it may ask.
        if (name != "cuInit")
            breach(name + " in a forked child");
        return NOT_INITIALISED;
    }
    Guard guard(lock);
    number(name)++;
    if (needs != NOTHING && !owner)
        return breach(name + " before cuInit");
    if (needs == CONTEXT && context_stack().empty())
        return breach(name + " with no current context");
    if (number("capturing") &&
        (name == "cuCtxSynchronize" || (capture_mode != RELAXED_CAPTURE && UNSAFE.count(name))))
        return breach(name + " while a graph is captured");
    Failure &failure = failures[name];
    if (failure.times && failure.after-- <= 0) {
        failure.times--;
        number("injected failures")++;
        return CUresult(failure.code);
    }
    return CUDA_SUCCESS;
}

}  // namespace standin

using namespace standin;

extern "C" CUresult cuThreadExchangeStreamCaptureMode(int *mode)
{
    *mode = std::exchange(capture_mode, *mode);
    return CUDA_SUCCESS;
}

extern "C" long standin_get(const char *name)
{
    Guard guard(lock);
    if (name == std::string("capture mode"))
        return capture_mode;
    return name == std::string("context depth") ? long(context_stack().size()) : number(name);
}

extern "C" void standin_set(const char *name, long value)
{
    Guard guard(lock);
    number(name) = value;
}

extern "C" void standin_fail(const char *call, long after, long times, int code)
{
    Guard guard(lock);
    failures[call] = {after, times, code};
}
