// The kernel on a GPU, with a thread for each output pixel. After a change, run `make ptx`.

#define PIXEL_FUNCTION static __device__ __forceinline__
#define ONE_PIXEL
#include "pixel.h"

extern "C" __global__ void convert_picture(const kernel_job job)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= job.width || y >= job.height)
        return;
    const int column = job.transpose ? y : x, row = job.transpose ? x : y;
    int sums[3] = {0, 0, 0};
    UNROLLED for (int plane = 0; plane < 3; plane++) {
        const int *entry = entry_of(&job.across[plane > 0], column);
        const short *weights = (const short *)(entry + 1);
#pragma unroll 1
        for (int i = 0; plane < job.components && i < job.across[plane > 0].taps; i++)
            if (weights[i])
                sums[plane] += weights[i] * sum_down(&job, plane, entry[0] + i, row);
    }
    write_pixel(&job, column, row, sums);
}
