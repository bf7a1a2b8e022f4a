"""Results that stay on the GPU, and the ways to hand them to other libraries."""

import ctypes
import pickle
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from pydecode import FrameFormat, VideoLoader, cpu, gpu, nd
from pydecode._devices.cuda import memory
from pydecode.ndarray import NDArray
from tests.corpus import video
from tests.gpu.suite.consumer import open_consumer
from tests.gpu.suite.helpers import assert_frames, counting, expected, open_gpu
from tests.released import RELEASES

NAME, SHAPE = "h264_bpyramid", (2, 144, 192, 3)
BYTES = int(np.prod(SHAPE))
VERSIONED_HEADER = 32


class Head(ctypes.Structure):
    """How a DLTensor begins."""

    _fields_ = (("data", ctypes.c_uint64), ("type", ctypes.c_int32), ("id", ctypes.c_int32))


def pointer_in(capsule, name):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def head_of(capsule):
    if "versioned" in repr(capsule):
        return Head.from_address(pointer_in(capsule, b"dltensor_versioned") + VERSIONED_HEADER)
    return Head.from_address(pointer_in(capsule, b"dltensor"))


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


def address_by_dlpack(array):
    capsule = array.to_dlpack()
    return head_of(capsule).data


def foreign(address, shape=SHAPE, **fields):
    interface = {"version": 3, "shape": shape, "typestr": "|u1", "data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=interface | fields)


def test_a_result_is_an_ndarray_that_no_later_read_overwrites():
    reader = open_gpu(NAME)
    batch, frame = reader[[4, 60]], reader[5]
    reader[[7, 8]], reader[9]
    assert isinstance(batch, NDArray)
    assert (batch.shape, len(batch), batch.dtype, batch.ctx) == (SHAPE, 2, "uint8", gpu(0))
    reader.close()
    assert_frames(batch, NAME, [4, 60])
    assert_frames(frame, NAME, 5)
    batch.asnumpy()[:] = 0
    assert np.array_equal(np.asarray(batch), expected(NAME)[[4, 60]])
    assert (batch[0] != batch[1]).any()


def test_numpy_output_is_on_the_host():
    frames = open_gpu(NAME, output="numpy")[[4, 60]]
    assert isinstance(frames, np.ndarray)
    assert_frames(frames, NAME, [4, 60])


@pytest.mark.parametrize(
    "key", [1, -1, np.s_[1:], np.s_[:0], np.s_[..., 2], np.s_[::2, 5:90:7, None], np.s_[1, 2, 3, 0]]
)
def test_indexing_gives_views(key):
    batch = open_gpu(NAME, format=FrameFormat(dtype="float16"))[:3]
    view, wanted = batch[key], batch.asnumpy()[key]
    assert np.array_equal(view.asnumpy(), wanted)
    assert np.array_equal(pickle.loads(pickle.dumps(view)).asnumpy(), wanted)
    assert not view.size or 0 <= address_of(view) - address_of(batch) < 2 * batch.size


@pytest.mark.parametrize(
    ("key", "error"),
    [([0], TypeError), (True, TypeError), (np.s_[::-1], TypeError), (3, IndexError)],
)
def test_other_indices_are_refused(key, error):
    with pytest.raises(error):
        open_gpu(NAME)[:3][key]


def test_decords_copies():
    values = np.arange(24).reshape(2, 3, 4)
    array = nd.array(values, gpu(0))
    array[:, 1] = values[:, 1] = -values[:, 0]
    assert np.array_equal(array.copyto(cpu(0)), values)
    assert np.array_equal(array.copyto(nd.empty((2, 3, 4), "int16", gpu(0))), values)


def test_decords_loader():
    frames, indices = next(VideoLoader([video(NAME)], gpu(0), SHAPE, 2, 0, 0))
    assert frames.ctx == gpu(0)
    assert_frames(frames, NAME, indices.asnumpy()[:, 1])


def test_the_cuda_array_interface(consumer):
    batch = open_gpu(NAME)[[4, 60]]
    wanted = foreign(address_of(batch), strides=None, stream=None).__cuda_array_interface__
    assert batch.__cuda_array_interface__ == wanted
    assert batch[:, ::2].__cuda_array_interface__["strides"] == (144 * 576, 2 * 576, 3, 1)
    assert np.array_equal(consumer.read(address_of(batch), SHAPE), expected(NAME)[[4, 60]])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "int64", "bool", "complex64"])
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_numpy_understands_our_capsules(version, dtype):
    """NumPy takes no CUDA memory, so the capsule is pointed at a copy on the host."""
    batch = nd.array(np.arange(30).reshape(2, 5, 3).astype(dtype), gpu(0))
    host, owner = batch.asnumpy(), weakref.ref(batch._memory)
    capsule = batch[:, ::2].__dlpack__(max_version=version, stream=1)
    head = head_of(capsule)
    assert (head.data, (head.type, head.id)) == (address_of(batch), batch.__dlpack_device__())
    head.data, head.type = host.ctypes.data, 1
    taken = np.from_dlpack(SimpleNamespace(__dlpack__=lambda _=capsule, **options: _))
    assert taken.dtype == dtype
    assert np.array_equal(taken, host[:, ::2])
    del batch, capsule
    assert owner() is not None
    del taken
    assert owner() is None


def test_a_capsule_frees_its_memory_if_unused_or_from_a_thread_without_the_gil():
    reader = open_gpu(NAME)
    frames = [reader[0], reader[1]]
    owners = [weakref.ref(frame._memory) for frame in frames]
    unused, used = (frame.to_dlpack() for frame in frames)
    block, new_name = pointer_in(used, b"dltensor"), b"used_dltensor"
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(used), new_name)
    del frames, unused, used
    assert [owner() is None for owner in owners] == [True, False]
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p).from_address(block + 56)
    thread = threading.Thread(target=deleter, args=(block,))
    thread.start()
    thread.join()
    assert owners[1]() is None


def test_dlpacks_options(consumer):
    batch = open_gpu(NAME)[[4, 60]]
    copy = batch.__dlpack__(copy=True, max_version=(1, 1), dl_device=(2, 0), stream=-1)
    assert head_of(copy).data != address_of(batch)
    assert np.array_equal(consumer.read(head_of(copy).data, SHAPE), batch)
    assert head_of(batch.__dlpack__(dl_device=(1, 0))).type == 1
    for options in ({"dl_device": (2, 5)}, {"dl_device": (1, 0), "copy": False}):
        with pytest.raises(BufferError):
            batch.__dlpack__(**options)
    with pytest.raises(ValueError, match="no CUDA stream"):
        batch.__dlpack__(stream=0)


@pytest.mark.parametrize("is_cached", [True, False])
@pytest.mark.parametrize("share", [address_of, address_by_dlpack])
def test_memory_outlives_the_work_that_a_consumer_queued(share, is_cached, consumer, monkeypatch):
    if not is_cached:
        monkeypatch.setattr(memory, "CACHE_BYTES", 0)
    reader = open_gpu(NAME)
    batch = reader[[4, 60]]
    copy = consumer.queue_copy(share(batch), BYTES)
    del batch
    reader[[90, 91]]
    assert np.array_equal(consumer.read(copy, SHAPE), expected(NAME)[[4, 60]])


def test_results_that_were_never_shared_make_nobody_wait(driver):
    reader = open_gpu(NAME)
    with counting(driver, "cuCtxSynchronize") as calls:
        out = reader[[0, 1]]
        for frame in range(5):
            reader[frame].asnumpy()
            assert reader.get_batch([frame, 9], out=out) is out
    assert calls["cuCtxSynchronize"] == 0
    assert_frames(out, NAME, [4, 9])


@pytest.mark.parametrize("kind", ["names its stream", "names none", "ours"])
def test_out_is_written_after_its_owners_queued_work(kind, consumer):
    reader = open_gpu(NAME)
    if kind == "ours":
        out = reader[[0, 0]]
    else:
        stream = consumer.stream.value if kind == "names its stream" else None
        out = foreign(consumer.allocate(BYTES), stream=stream)
    consumer.queue_fill(address_of(out), BYTES, 7)
    assert reader.get_batch([60, 60], out=out) is out
    assert np.array_equal(consumer.read(address_of(out), SHAPE), expected(NAME)[[60, 60]])


def test_a_wrong_out_is_refused(consumer):
    reader, address, host = open_gpu(NAME), consumer.allocate(4 * BYTES), np.empty(SHAPE, np.uint8)
    for out, message in [
        (foreign(address, (3, 144, 192, 3)), "must have shape"),
        (foreign(address, typestr="<f4"), "dtype uint8"),
        (foreign(address, data=(address, True)), "writable"),
        (reader[:4][::2], "contiguous"),
        (foreign(host.ctypes.data), r"must be on gpu\(0\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            reader.get_batch([1, 2], out=out)
    with pytest.raises(TypeError, match="not ndarray"):
        reader.get_batch([1, 2], out=host)


def test_out_on_another_gpu_is_refused(driver):
    with open_consumer(1) as other, pytest.raises(ValueError, match=r"must be on gpu\(0\)"):
        open_gpu(NAME).get_batch([1, 2], out=foreign(other.allocate(BYTES)))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_array_that_a_release_pickled_loads(release):
    array = pickle.loads((release / "pickles/gpu_array.pickle").read_bytes())
    assert (array.ctx, array.asnumpy().tolist()) == (gpu(0), [0, 1, 2])
