# Filling in the kernel's argument, for any device.

from pydecode._ext.converting.planes cimport PictureFormat, kernel_plane, plane_samples


cdef extern from "kernel/job.h" nogil:
    enum:
        SAMPLE_UINT8
        SAMPLE_UINT16
        SAMPLE_FLOAT16
        SAMPLE_FLOAT32
        WEIGHT_UNIT

    ctypedef struct kernel_filter:
        unsigned long long table
        int length, taps, start, stop

    ctypedef struct kernel_tones:
        unsigned long long curves
        int is_scene_light
        float luminance[3]
        float gamut[3][3]
        float mix[3][3]

    ctypedef struct kernel_job:
        kernel_plane planes[3]
        kernel_filter across[2]
        kernel_filter down[2]
        unsigned long long target
        long long row_stride, pixel_stride, channel_stride
        int width, height, channels, sample_type, transpose, deep_source
        int components, middle, down_shift
        float matrix[3][4]
        float gain[3]
        float bias[3]
        kernel_tones tones


cdef inline int shape_job(kernel_job* job, conversion) except -1:
    """What holds for every picture."""
    job.width, job.height, job.channels = conversion.width, conversion.height, len(conversion.mean)
    job.sample_type = {
        "uint8": <int>SAMPLE_UINT8,
        "uint16": <int>SAMPLE_UINT16,
        "float16": <int>SAMPLE_FLOAT16,
        "float32": <int>SAMPLE_FLOAT32,
    }[conversion.dtype]
    job.transpose = conversion.orientation.transpose
    job.pixel_stride, job.channel_stride = job.channels, 1
    if conversion.layout == "CHW":
        job.pixel_stride, job.channel_stride = 1, plane_samples(conversion)
    job.row_stride = job.width * job.pixel_stride
    return 0


cdef inline kernel_filter filter_of(fields) except *:
    table, length, taps, start, stop = fields
    return kernel_filter(table, length, taps, start, stop)


cdef inline int load_kernel_params(kernel_job* job, params, PictureFormat source) except -1:
    """The job then points into the tables of `params`."""
    cdef int i, j
    for i in range(2):
        job.across[i], job.down[i] = filter_of(params.across[i]), filter_of(params.down[i])
    job.components, job.middle, job.down_shift = params.components, params.middle, params.down_shift
    for i in range(job.channels):
        job.gain[i], job.bias[i] = params.gain[i], params.bias[i]
    for i in range(len(params.matrix)):
        for j in range(4):
            job.matrix[i][j] = params.matrix[i][j]
    job.deep_source, job.tones.curves = source.depth > 8, params.curves
    if params.curves:
        tones = params.tones
        job.tones.is_scene_light = tones.is_scene_light
        for i in range(3):
            job.tones.luminance[i] = tones.luminance[i]
            for j in range(3):
                job.tones.gamut[i][j], job.tones.mix[i][j] = tones.gamut[i][j], tones.mix[i][j]
    return 0
