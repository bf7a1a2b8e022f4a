// Turns, resizes, crops and converts one picture, with a thread for each output pixel.
//
// Sums are integers and every float step is one explicit fused multiply-add, so that any compiler
// gives the same bits. After a change, run `make ptx`.

#include "kernel_job.h"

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

// Rounds to nearest, ties to even. CUDA's own conversion would need its headers.
static __device__ unsigned short to_half(float value)
{
    const unsigned bits = __float_as_uint(value);
    const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size >= 0x47800000)
        return sign | 0x7C00;
    // Below 2^-14, adding 0.5 leaves exactly the half's bits at the end of the mantissa.
    if (size < 0x38800000)
        return sign | (__float_as_uint(__fmaf_rn(value, sign ? -1.0f : 1.0f, 0.5f)) & 0x7FF);
    return sign | (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
}

extern "C" __global__ void convert_picture(const kernel_job job)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= job.width || y >= job.height)
        return;
    const int column = job.transpose ? y : x, row = job.transpose ? x : y;

    float sums[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        const kernel_filter across = job.across[i > 0], down = job.down[i > 0];
        sums[i] = (float)(job.deep_source
                              ? resample<unsigned short>(job.planes[i], across, down, column, row)
                              : resample<unsigned char>(job.planes[i], across, down, column, row));
    }

    long long at = ((long long)y * job.width + x) * job.pixel_stride;
#pragma unroll
    for (int c = 0; c < 3; c++, at += job.channel_stride) {
        if (c == job.channels)
            break;
        float value = __fmaf_rn(job.matrix[c][0], sums[0], job.matrix[c][3]);
        value = __fmaf_rn(job.matrix[c][1], sums[1], value);
        value = __fmaf_rn(job.matrix[c][2], sums[2], value);
        value = value > 0.0f ? (value < 1.0f ? value : 1.0f) : 0.0f;
        value = __fmaf_rn(value, job.gain[c], job.bias[c]);
        if (job.sample_type == SAMPLE_UINT8)
            ((unsigned char *)job.target)[at] = (unsigned char)(int)value;
        else if (job.sample_type == SAMPLE_UINT16)
            ((unsigned short *)job.target)[at] = (unsigned short)(int)value;
        else if (job.sample_type == SAMPLE_FLOAT16)
            ((unsigned short *)job.target)[at] = to_half(value);
        else
            ((float *)job.target)[at] = value;
    }
}
