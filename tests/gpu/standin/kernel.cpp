// Modules and launches. A launch runs the kernel's own source on the host, thread by thread.

#include <cstring>

#include "standin.h"

struct Triple {
    unsigned x, y, z;
};
static Triple blockIdx, blockDim, threadIdx;

#define __global__ inline
#define __device__
#define __forceinline__ inline
// By value, the job would be copied for every pixel.
#define convert_picture(parameter) convert_picture(const kernel_job &job)
#include "cuda.cu"
#undef convert_picture

using namespace standin;

PUBLISHED(cuModuleLoadData) PUBLISHED(cuModuleGetFunction) PUBLISHED(cuLaunchKernel)

struct CUmod_st {
    int device;
    std::string ptx;
};

// What a driver of release 520 can compile.
constexpr double NEWEST_PTX = 7.8;

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    BEGIN_LOCKED(CONTEXT)
    const std::string ptx = static_cast<const char *>(image);
    const size_t version = ptx.find(".version ");
    REQUIRE(version != ptx.npos, "not PTX")
    REQUIRE(std::stod(ptx.substr(version + 9)) <= NEWEST_PTX, "too new for release 520")
    *module = new CUmod_st{current_device(), ptx};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    BEGIN_LOCKED(CONTEXT)
    const std::string entry = name, argument = "_param_0[" + std::to_string(sizeof(kernel_job));
    REQUIRE(module->ptx.find(".entry " + entry + "(") != entry.npos, "no such entry in the PTX")
    REQUIRE(module->ptx.find(entry + argument + "]") != entry.npos, "the argument's size differs")
    *function = CUfunction(module);
    return CUDA_SUCCESS;
}

// Swaps a device address for the host's, if the range around it is live.
static bool translate(unsigned long long *address, long long before, long long after)
{
    uint8_t *host = resolve(*address - before, before + after, "the kernel");
    *address = reinterpret_cast<uintptr_t>(host) + before;
    return host;
}

static bool translate(kernel_filter *filter, int positions, long long *reach)
{
    if (filter->length != positions || filter->taps < 2 || filter->taps % 2)
        return !breach("the kernel: a filter does not fit the output");
    if (!translate(&filter->table, 0, 1LL * filter->length * (4 + 2 * filter->taps)))
        return false;
    *reach = 0;
    for (int i = 0; i < positions; i++) {
        const int *entry = entry_of(filter, i);
        if (entry[0] < 0)
            return !breach("the kernel: a filter starts before the picture");
        for (int j = 0; j < filter->taps; j++)
            if (reinterpret_cast<const short *>(entry + 1)[j])
                *reach = std::max<long long>(*reach, entry[0] + j);
    }
    return true;
}

static bool translate(kernel_job *job)
{
    const int sample = job->deep_source ? 2 : 1;
    const int output = job->sample_type == SAMPLE_FLOAT32 ? 4 : job->sample_type ? 2 : 1;
    long long columns[2], rows[2];
    for (int i = 0; i < 2; i++)
        if (!translate(&job->across[i], job->transpose ? job->height : job->width, &columns[i]) ||
            !translate(&job->down[i], job->transpose ? job->width : job->height, &rows[i]))
            return false;
    for (int i = 0; i < 3; i++) {
        kernel_plane &plane = job->planes[i];
        const long long down = rows[i > 0] * plane.pitch, across = columns[i > 0] * plane.step;
        if ((plane.address | plane.pitch | plane.step) % sample || job->target % output)
            return !breach("the kernel: a misaligned address");
        if (!translate(&plane.address, std::max(-down, 0LL), std::max(down, 0LL) + across + sample))
            return false;
    }
    if (job->tones.curves && !translate(&job->tones.curves, 0, 8LL * CURVES * CURVE_PIECES))
        return false;
    const long long last = (job->height - 1) * job->row_stride + (job->width - 1) * job->pixel_stride +
                           (job->channels - 1) * job->channel_stride;
    return translate(&job->target, 0, (last + 1) * output);
}

// Flattened: calls would cost more than the pixels.
__attribute__((flatten)) static void run_grid(const kernel_job job, Triple grid, Triple block)
{
    for (unsigned row = 0; row < grid.y; row++)
        for (unsigned column = 0; column < grid.x; column++)
            for (unsigned y = 0; y < block.y; y++)
                for (unsigned x = 0; x < block.x; x++) {
                    blockDim = block, blockIdx = {column, row, 0}, threadIdx = {x, y, 0};
                    convert_picture(job);
                }
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    BEGIN_LOCKED(CONTEXT)
    REQUIRE(CUmodule(function)->device == current_device(), "a function of another context")
    REQUIRE(grid_x && grid_x < 1u << 31 && grid_y && grid_y < 65536 && grid_z == 1, "a bad grid")
    REQUIRE(block_x && block_y && block_x * block_y <= 1024 && block_z == 1, "a bad block")
    REQUIRE(!shared && !extra, "shared memory and packed arguments are not modelled")
    kernel_job job = *static_cast<kernel_job *>(arguments[0]);
    const std::vector<CUdeviceptr> touched = {job.target, job.planes[0].address, job.down[0].table};
    job.matrix[0][3] += number("wrong kernel") / 255.0f;
    return enqueue(stream, touched, [=]() mutable {
        if (translate(&job))
            run_grid(job, {grid_x, grid_y, 1}, {block_x, block_y, 1});
    });
}
