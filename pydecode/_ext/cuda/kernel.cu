// Turns, resizes, crops and converts one picture, with a thread for each output pixel.
//
// Sums are integers and floats are added only by explicit fused multiply-adds, so that any compiler
// gives the same bits. After a change, run `make ptx`.

#include "kernel_job.h"

#define PIXEL_FUNCTION static __device__ __forceinline__
#define MULTIPLY_ADD __fmaf_rn
#define BITS_OF __float_as_uint
#define UNROLLED _Pragma("unroll")
#define ALL(number) (number)

typedef float reals;

PIXEL_FUNCTION float larger(float one, float other) { return one > other ? one : other; }
PIXEL_FUNCTION float smaller(float one, float other) { return one < other ? one : other; }

PIXEL_FUNCTION float follow_line(const float *curve, float inside, float value)
{
    const float *piece = curve + 2 * CURVE_PIECE_OF(BITS_OF(inside));
    return MULTIPLY_ADD(piece[1], value, piece[0]);
}

#include "kernel_pixel.h"

template <typename Sample>
static __device__ long long resample(
    const kernel_plane plane, const kernel_filter across, const kernel_filter down, int x, int y)
{
    const int *columns = (const int *)across.table + x;
    const int *rows = (const int *)down.table + y;
    const char *line = (const char *)plane.address + (long long)rows[0] * plane.pitch +
                       (long long)columns[0] * plane.step;
    long long total = 0;
#pragma unroll 1
    for (int j = 1; j <= down.taps; j++, line += plane.pitch) {
        const char *at = line;
        int sum = 0;
#pragma unroll 1
        for (int i = 1; i <= across.taps; i++, at += plane.step)
            sum += columns[(long long)i * across.length] * *(const Sample *)at;
        total += (long long)rows[(long long)j * down.length] * sum;
    }
    return total;
}

extern "C" __global__ void convert_picture(const kernel_job job)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= job.width || y >= job.height)
        return;
    const int column = job.transpose ? y : x, row = job.transpose ? x : y;

    float values[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        const kernel_plane plane = job.planes[i];
        const kernel_filter across = job.across[i > 0], down = job.down[i > 0];
        values[i] = (float)(job.deep_source
                                ? resample<unsigned short>(plane, across, down, column, row)
                                : resample<unsigned char>(plane, across, down, column, row));
    }
    apply_matrix(&job, values);
    if (job.tones.curves) {
        find_light(&job.tones, values);
        roll_off(&job.tones, values);
        code_as_sdr(&job.tones, values);
    }
    const long long at = ((long long)y * job.width + x) * job.pixel_stride;
#pragma unroll
    for (int c = 0; c < 3; c++)
        if (c < job.channels)
            write_sample(&job, c, at + c * job.channel_stride, values[c]);
}
