// Lazy streams, and events.

#include <algorithm>
#include <deque>
#include <map>
#include <memory>

#include "standin.h"

namespace standin {
namespace {

struct Work {
    std::vector<CUdeviceptr> allocations;
    std::function<void()> run;
};

struct Stream {
    int device;
    std::deque<Work> queue;
    long queued = 0, done = 0;

    void run_until(long position)
    {
        while (done < position) {
            Work work = std::move(queue.front());
            queue.pop_front();
            done++;
            work.run();
        }
    }
};

struct Event {
    int device;
    std::shared_ptr<Stream> stream;
    long position;
};

// Each device's default stream has the device's number as its key here.
auto &streams = *new std::map<uintptr_t, std::shared_ptr<Stream>>;
auto &events = *new std::map<uintptr_t, Event>;
uintptr_t next_handle = 0x1000;

std::shared_ptr<Stream> find(CUstream handle)
{
    const int device = current_device();
    if (uintptr_t(handle) <= 2) {
        streams.try_emplace(device, new Stream{device});
        return streams[device];
    }
    const auto found = streams.find(uintptr_t(handle));
    return found != streams.end() && found->second->device == device ? found->second : nullptr;
}

Event *find(CUevent handle)
{
    const auto found = events.find(uintptr_t(handle));
    return found != events.end() && found->second.device == current_device() ? &found->second : 0;
}

}  // namespace

CUresult enqueue(CUstream handle, std::vector<CUdeviceptr> touched, std::function<void()> work)
{
    const auto stream = find(handle);
    REQUIRE(stream, "not a stream of the current context")
    std::transform(touched.begin(), touched.end(), touched.begin(), allocation_of);
    // Launches and copies on the device are those that name several blocks.
    if (number("decodes nothing") && touched.size() > 1)
        work = [] {};
    stream->queue.push_back({touched, work});
    stream->queued++;
    return CUDA_SUCCESS;
}

bool is_awaited_by_work(CUdeviceptr allocation)
{
    for (const auto &[handle, stream] : streams)
        for (const Work &work : stream->queue)
            if (std::count(work.allocations.begin(), work.allocations.end(), allocation))
                return true;
    return false;
}

}  // namespace standin

using namespace standin;

PUBLISHED(cuStreamCreate) PUBLISHED(cuStreamDestroy_v2) PUBLISHED(cuStreamSynchronize)
PUBLISHED(cuEventCreate) PUBLISHED(cuEventDestroy_v2) PUBLISHED(cuEventRecord)

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, "a blocking stream would wait for torch's default one")
    streams.try_emplace(next_handle, new Stream{current_device()});
    *handle = CUstream(next_handle++);
    number("live streams")++;
    return CUDA_SUCCESS;
}

extern "C" CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(priority < 0, "its work would queue behind a training step's")
    return cuStreamCreate(handle, flags);
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    BEGIN_LOCKED(CONTEXT)
    const auto stream = find(handle);
    REQUIRE(stream && uintptr_t(handle) > 2, "not a stream of the current context")
    for (const Work &work : stream->queue)
        REQUIRE(work.allocations.empty(), "nothing has waited for this stream's work")
    streams.erase(uintptr_t(handle));
    number("live streams")--;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle)
{
    // A real stream has ended its work, one way or another, even when this reports an error.
    const CUresult injected = begin(__func__, CONTEXT);
    if (injected == INVALID_VALUE || injected == NOT_INITIALISED)
        return injected;
    Guard guard(lock);
    const auto stream = find(handle);
    REQUIRE(stream, "not a stream of the current context")
    stream->run_until(stream->queued);
    return injected;
}

extern "C" CUresult cuCtxSynchronize()
{
    BEGIN_LOCKED(CONTEXT)
    for (const auto &[handle, stream] : streams)
        if (stream->device == current_device())
            stream->run_until(stream->queued);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING, "only untimed events are modelled")
    events[next_handle] = {current_device(), nullptr, 0};
    *handle = CUevent(next_handle++);
    number("live events")++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(find(handle), "not an event of the current context")
    events.erase(uintptr_t(handle));
    number("live events")--;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream)
{
    BEGIN_LOCKED(CONTEXT)
    Event *event = find(handle);
    REQUIRE(event && find(stream), "not an event and a stream of the current context")
    event->stream = find(stream);
    event->position = event->stream->queued;
    return CUDA_SUCCESS;
}

extern "C" CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(find(handle) && !flags, "not an event of the current context, or flags")
    return enqueue(stream, {}, [event = *find(handle)] {
        if (event.stream)
            event.stream->run_until(event.position);
    });
}
