/* The conversion kernel's one argument. It includes nothing, since NVRTC has no headers. */
#ifndef PYDECODE_KERNEL_JOB_H
#define PYDECODE_KERNEL_JOB_H

enum { SAMPLE_UINT8, SAMPLE_UINT16, SAMPLE_FLOAT16, SAMPLE_FLOAT32 };

/* One component of the source. Distances are in bytes. */
typedef struct {
    unsigned long long address;
    int pitch, step;
} kernel_plane;

/* Resampling along one axis of the source, with mirroring and cropping folded in.
 * `table` holds 1 + taps rows of `length` integers, a column for each output position:
 * the first source position, and then the weights. */
typedef struct {
    unsigned long long table;
    int length, taps;
} kernel_filter;

typedef struct {
    kernel_plane planes[3];
    /* For the first plane, and for the other two. */
    kernel_filter across[2], down[2];
    unsigned long long target;
    /* In samples. */
    long long pixel_stride, channel_stride;
    int width, height, channels, sample_type;
    int transpose, deep_source;
    /* From the three weighted sums and a constant to each channel, which then runs from 0 to 1. */
    float matrix[3][4];
    /* Applied after clamping. */
    float gain[3], bias[3];
} kernel_job;

#endif
