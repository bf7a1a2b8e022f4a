"""TensorFlow's bridge, in a process of its own: it aborts on memory that it does not like."""

from tests.helpers import run_python


def test_tensorflow_computes_on_every_kind_of_result(film):
    program = """
        import sys
        import numpy as np
        import pydecode as decord
        from pydecode._devices import cpu
        from pydecode.bridge import tf as converters

        path = sys.argv[1]
        video, audio = decord.VideoReader(path, width=33, height=17), decord.AudioReader(path)

        def results():
            loader = decord.VideoLoader([path], decord.cpu(), (2, 9, 9, 3), 0, 0, 0, prefetch=1)
            frames = [video[3], video[1:8], video[5:5], *reversed(video)]
            sounds = [audio[9], audio[7:999], *decord.AVReader(path)[4]]
            return [*frames, *sounds, *next(loader)]

        expected = results()
        decord.bridge.set_bridge("tensorflow")
        assert "tensorflow" not in sys.modules
        tensors = results()
        import tensorflow as tf

        for tensor, array in zip(tensors, expected, strict=True):
            assert isinstance(tensor, tf.Tensor)
            np.testing.assert_array_equal((tensor + tensor).numpy(), array + array, strict=True)

        # Frames reach TensorFlow in the memory that they were decoded into, and come back in it.
        given, hand_over = [], cpu.hand_over
        cpu.hand_over = lambda a, name: given.append(a) or hand_over(a, name)
        for count in range(1, 9):
            back = decord.bridge.bridge_in(video[:count])
            assert isinstance(back, decord.nd.NDArray) and np.shares_memory(back, given[-1])

        crooked = decord.nd.array(np.arange(99, dtype=np.float32))[1::2]
        assert int(tf.reduce_sum(converters.to_tensorflow(crooked))) == 49 * 49
        print(converters.from_tensorflow(tf.constant([1, 2])).tolist())
    """
    assert run_python(program, film, timeout=500) == "[1, 2]\n"
