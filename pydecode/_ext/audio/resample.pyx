"""Changing the sample rate, with swresample's default filter."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from pydecode._ext cimport libav as av
from pydecode._ext.halt cimport Halt
from pydecode._ext.av_log cimport check, enter, leave


cdef enum:
    STEP_SAMPLES = 65536


@cython.boundscheck(False)
def resample(
    const float[::1] source not None, int source_rate, float[::1] out not None, int out_rate,
    Halt halt not None,
):
    """Fill `out` from one channel, as far as that reaches. Both start at the same instant."""
    cdef av.SwrContext* context = NULL
    cdef av.AVChannelLayout mono
    cdef const uint8_t* given
    cdef uint8_t* target
    cdef int64_t taken = 0, filled = 0
    cdef int step, code = 0
    av.av_channel_layout_default(&mono, 1)
    try:
        code = av.swr_alloc_set_opts2(
            &context, &mono, av.AV_SAMPLE_FMT_FLTP, out_rate,
            &mono, av.AV_SAMPLE_FMT_FLTP, source_rate, 0, NULL,
        )
        check(code, NULL)
        enter()
        check(leave(av.swr_init(context)), NULL)
        with nogil:
            while filled < out.shape[0] and not halt.should_stop():
                step = min(source.shape[0] - taken, STEP_SAMPLES)
                given = <const uint8_t*>&source[taken] if step else NULL
                target = <uint8_t*>&out[filled]
                code = av.swr_convert(
                    context, &target, min(out.shape[0] - filled, 1 << 28),
                    &given if step else NULL, step,
                )
                if code < 0 or not (code or step):
                    break
                taken += step
                filled += code
        check(code, NULL)
    finally:
        av.swr_free(&context)
    halt.raise_if_stopped()
