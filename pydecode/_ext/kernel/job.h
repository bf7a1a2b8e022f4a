/* All that the kernel needs for one picture. It includes nothing, since NVRTC has no headers. */
#ifndef PYDECODE_KERNEL_JOB_H
#define PYDECODE_KERNEL_JOB_H

enum { SAMPLE_UINT8, SAMPLE_UINT16, SAMPLE_FLOAT16, SAMPLE_FLOAT32 };

/* One component of the source. Distances are in bytes. */
typedef struct {
    unsigned long long address;
    int pitch, step;
} kernel_plane;

/* The sum of a position's weights. */
#define WEIGHT_UNIT (1 << 14)

/* Resampling along an axis of the source, with mirroring, cropping and deinterlacing folded in.
 * `table` has an entry for each of `length` output positions: an int, which is the first source
 * position, and then `taps` shorts, the weights. A position with no weight may not exist. */
typedef struct {
    unsigned long long table;
    int length, taps;
    /* The source positions in use. Across, `start` and each entry's first position are even. */
    int start, stop;
} kernel_filter;

/* A curve is made of straight pieces, 128 for each power of two from 2^-33 to 2^7; but the first
 * starts at 0. Each is two floats: its height at 0, and its slope. */
#define CURVE_PIECES (40 * 128)
#define CURVE_START (1.0f / (1ULL << 33))
#define CURVE_END 127.9f
#define CURVE_PIECE_OF(float_bits) (((float_bits) >> 16) - (127 - 33) * 128)
enum { CURVE_LIGHT, CURVE_DISPLAY_GAIN, CURVE_ROLL_OFF, CURVE_SIGNAL, CURVES };

/* _devices/tone_curves.py explains the mapping. */
typedef struct {
    /* 0 for no tone mapping. */
    unsigned long long curves;
    /* HLG's is. A display's light is that times a gain, which depends on the luminance. */
    int is_scene_light;
    float luminance[3];
    /* From the source's light to BT.709's; and from SDR's RGB to the output's channels. */
    float gamut[3][3], mix[3][3];
} kernel_tones;

typedef struct {
    kernel_plane planes[3];
    /* For the first plane, and for the other two. */
    kernel_filter across[2], down[2];
    unsigned long long target;
    /* In samples. The vector versions take only rows that follow each other directly. */
    long long row_stride, pixel_stride, channel_stride;
    int width, height, channels, sample_type;
    int transpose, deep_source;
    /* How many planes count. The others' sums are 0. */
    int components;
    /* Samples count from `middle`. Their sum down a column loses `down_shift` bits. */
    int middle, down_shift;
    /* From the three weighted sums and a constant to each channel, which then runs from 0 to 1.
     * With tone mapping, these are the HDR signal's three. */
    float matrix[3][4];
    /* Applied last. */
    float gain[3], bias[3];
    kernel_tones tones;
} kernel_job;

#endif
