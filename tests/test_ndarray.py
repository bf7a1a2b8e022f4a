"""NDArray, the contexts and the bridges. TensorFlow's bridge is tested in tests/clients."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pydecode import VideoReader, bridge, cpu, gpu, nd
from tests.corpus import video


def test_contexts():
    assert [nd.context(kind, 1) for kind in ("cpu", "gpu", "cuda")] == [cpu(1), gpu(1), gpu(1)]
    assert (gpu(1).device_type, gpu(1).device_id, repr(gpu(1))) == (2, 1, "gpu(1)")
    assert len({cpu(), cpu(0), gpu(), pickle.loads(pickle.dumps(gpu()))}) == 2
    assert cpu(99).exist
    with pytest.raises(ValueError, match="opencl"):
        nd.context("opencl")


def test_array_copies_and_zerocopy_shares():
    values = np.arange(6).reshape(2, 3)
    copy, view = nd.array(values), nd.zerocopy_from_numpy(values)
    values[0, 0] = 7
    assert (copy[0, 0], view[0, 0]) == (0, 7)
    assert (copy.ctx, copy.context, type(copy.asnumpy())) == (cpu(), cpu(), np.ndarray)
    assert copy.same_as(copy)
    assert not view.same_as(values)
    assert isinstance(pickle.loads(pickle.dumps(copy)), nd.NDArray)
    with pytest.raises(TypeError, match="holds numbers"):
        nd.array(["a"])


def test_copying_between_arrays():
    source, target = nd.array([[1, 2], [3, 4]]), nd.empty((2, 2))
    assert source.copyto(target) is target
    assert_array_equal(target.asnumpy(), np.float32([[1, 2], [3, 4]]), strict=True)
    assert target.copyfrom([[5, 6], [7, 8]]) is target
    assert target.sum() == 26
    fresh = source.copyto(cpu())
    source[:] = 0
    assert fresh.sum() == 10
    with pytest.raises(ValueError, match=r"shape \(2,\) into one of \(2, 2\)"):
        target.copyfrom([1, 2])


def test_a_capsule_shares_memory_and_keeps_it_alive():
    source = nd.array(np.arange(100_000))
    shared = nd.from_dlpack(source.to_dlpack())
    shared[0] = 5
    assert source[0] == 5
    del source
    gc.collect()
    assert_array_equal(shared[1:], np.arange(1, 100_000))
    with pytest.raises(TypeError, match="list is neither"):
        nd.from_dlpack([1])


def test_torch_shares_memory_both_ways(torch):
    source = nd.array([1, 2])
    with bridge.use_torch() as given:
        tensor = bridge.bridge_out(source)
        back = bridge.bridge_in(tensor)
    assert given is None
    assert bridge.bridge_out(source) is source
    tensor[0] = 9
    assert isinstance(back, nd.NDArray)
    assert source[0] == back[0] == bridge.torchdl.from_torch(tensor)[0] == 9
    assert torch.utils.dlpack.from_dlpack(source.to_dlpack()).tolist() == [9, 2]


def test_a_new_thread_starts_native(torch):
    reader = VideoReader(video("one_frame"))
    bridge.set_bridge("torch")
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(reader.get_batch, [0]).result(), nd.NDArray)
    assert isinstance(reader[0], torch.Tensor)


@pytest.mark.parametrize(("use", "name"), [(bridge.use_mxnet, "MXNet"), (bridge.use_tvm, "TVM")])
def test_missing_bridges_say_so(use, name):
    reader = VideoReader(video("one_frame"))
    with pytest.raises(ImportError, match=f"no bridge to {name}"), use():
        reader[0]
    assert isinstance(reader[0], nd.NDArray)


def test_an_unknown_bridge_is_refused():
    with pytest.raises(AssertionError, match="jax"):
        bridge.set_bridge("jax")
