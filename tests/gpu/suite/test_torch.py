"""Torch's CUDA tensors. Torch cannot run on the stand-in, so a mock of it stands in there."""

import math
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from pydecode import FrameFormat, PydecodeError
from tests.gpu.standin import Control
from tests.gpu.suite.consumer import open_consumer
from tests.gpu.suite.helpers import ON_HARDWARE, expected, open_gpu

NAME = "h264_bpyramid"
RELAXED = 2


class OutOfMemoryError(RuntimeError):
    pass


class MockTorch:
    """Like torch's allocator, it hands out blocks on which their stream still has work queued."""

    uint8 = "torch.uint8"

    class Tensor(SimpleNamespace):
        requires_grad = False

        def data_ptr(self):
            return self.address

        def record_stream(self, stream):
            self.used_on = stream.cuda_stream

        def is_contiguous(self):
            return True

    def __init__(self, consumer, side):
        self.consumer, self.side, self.shortages = consumer, side, 0
        self.cuda = SimpleNamespace(
            is_available=lambda: True,
            current_stream=lambda device: SimpleNamespace(cuda_stream=consumer.stream.value),
            OutOfMemoryError=OutOfMemoryError,
            Stream=lambda device: SimpleNamespace(cuda_stream=side.stream.value),
            stream=lambda stream: mock.patch.object(self, "consumer", side),
        )

    def empty(self, shape, dtype, device):
        self.capture_mode = None if ON_HARDWARE else Control()["capture mode"]
        if self.shortages:
            self.shortages -= 1
            raise OutOfMemoryError("CUDA out of memory")
        address = self.consumer.allocate(math.prod(shape))
        self.consumer.queue_fill(address, math.prod(shape), 7)
        kind, index = device.split(":")
        place = SimpleNamespace(type=kind, index=int(index))
        return self.Tensor(address=address, shape=shape, dtype=dtype, device=place)


@pytest.fixture
def mock_torch(consumer, monkeypatch):
    expected(NAME)
    with open_consumer() as side:
        monkeypatch.setitem(sys.modules, "torch", MockTorch(consumer, side))
        yield sys.modules["torch"]


def test_frames_go_straight_into_torchs_memory_after_its_queued_work(mock_torch, consumer):
    reader = open_gpu(NAME, output="torch")
    tensor = reader[[60, 4, 60]]
    assert np.array_equal(consumer.read(tensor.address, tensor.shape), expected(NAME)[[60, 4, 60]])
    out = mock_torch.empty(tensor.shape, mock_torch.uint8, "cuda:0")
    assert reader.get_batch([1, 2, 3], out=out) is out
    assert np.array_equal(consumer.read(out.address, out.shape), expected(NAME)[1:4])
    for change in ({"device": SimpleNamespace(type="cuda", index=1)}, {"requires_grad": True}):
        with pytest.raises(ValueError, match="out must be"):
            reader.get_batch([1, 2, 3], out=mock_torch.Tensor(**vars(out) | change))


def test_a_new_tensor_does_not_wait_for_the_training_step(mock_torch, consumer, driver):
    weights = consumer.allocate(8)
    consumer.queue_fill(weights, 8, 7)
    tensor = open_gpu(NAME, output="torch")[[4]]
    assert (mock_torch.side.read(weights, 8) != 7).all()
    assert tensor.used_on == consumer.stream.value
    assert np.array_equal(mock_torch.side.read(tensor.address, tensor.shape), expected(NAME)[[4]])
    assert (consumer.read(weights, 8) == 7).all()


def test_a_new_tensor_cannot_spoil_a_graph_that_another_thread_captures(mock_torch, driver):
    open_gpu(NAME, output="torch")[[4]]
    assert mock_torch.capture_mode == RELAXED


def test_a_shortage_in_torch_empties_our_pools_once(mock_torch, driver):
    reader = open_gpu(NAME, output="torch")
    open_gpu("vp9_altref")[0]
    mock_torch.shortages = 2
    with pytest.raises(MemoryError, match=f"{NAME}.* torch cannot allocate 2 frames"):
        reader[:2]
    assert driver["live decoders"] == 0
    mock_torch.shortages = 1
    assert reader[:2].shape[0] == 2


@pytest.mark.slow
def test_a_torch_without_cuda_is_named_as_the_cause(torch):
    if torch.version.cuda:
        pytest.skip("needs a CPU build of torch")
    with pytest.raises(PydecodeError, match="this torch cannot use CUDA"):
        open_gpu(NAME, output="torch")[0]
    with pytest.raises(ValueError, match=r"on gpu\(0\), as this reader is, not on cpu"):
        open_gpu(NAME).get_batch([0], out=torch.empty((1, 144, 192, 3), dtype=torch.uint8))


@pytest.mark.skipif(not ON_HARDWARE, reason="needs a GPU")
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_real_cuda_tensors(dtype, torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of torch")
    chosen = FrameFormat(dtype=dtype, layout="CHW")
    native = open_gpu(NAME, format=chosen)[[60, 4]]
    shared = torch.from_dlpack(native)
    assert shared.data_ptr() == native.__cuda_array_interface__["data"][0]
    assert np.array_equal(shared.cpu().numpy(), native)
    reader = open_gpu(NAME, format=chosen, output="torch")
    assert torch.equal(reader[4], shared[1])
    assert torch.equal(reader.get_batch([60, 4], out=torch.zeros_like(shared)), shared)
